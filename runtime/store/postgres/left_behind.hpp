#pragma once

#include <atomic>

namespace spillway::store::postgres {

/// A thread that waited for a silent server may still be inside libpq. The libraries below that
/// must then not be finalised, so a program should end with `quick_exit`.
inline std::atomic<bool> has_left_a_thread_behind = false;

}  // namespace spillway::store::postgres
