#pragma once

#include <chrono>

namespace spillway {

using Duration = std::chrono::microseconds;
using Time = std::chrono::sys_time<Duration>;

}  // namespace spillway
