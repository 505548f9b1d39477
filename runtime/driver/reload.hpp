#pragma once

#include <functional>

#include "store/store.hpp"

// `spillway reload` asks through the store and sends no signal, so it can harm no other process.
namespace spillway::driver {

inline constexpr const char* reload_inbox = "@";

/// Throws TopologyError if the runtime refuses the topology, and Error if there is none to answer.
void request_reload(store::Store& store);

/// Calls `reload` for the oldest request, and says how it went. False if there is none.
bool answer_reload(store::Store& store, const std::function<void()>& reload);

}  // namespace spillway::driver
