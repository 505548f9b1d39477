#pragma once

#include <string>

#include "spillway/runtime.hpp"

// For the tests of programs that embed Spillway.
namespace spillway::testing {

/// Calls a handler on this thread, with no runtime and no disk, and gives what a route would make
/// of it: an exception is a failure.
Outcome call(const Handler& handler, const Event& event, std::stop_token stop = {});
/// The same, for an event that has only data.
Outcome call(const Handler& handler, std::string data);

/// Makes an actor throw, as a fault would. `path` is as in Stats::actors. False if it is not there.
bool crash_actor(Runtime& runtime, const std::string& path);

}  // namespace spillway::testing
