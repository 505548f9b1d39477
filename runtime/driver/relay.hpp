#pragma once

#include "store/store.hpp"

namespace spillway::driver {

/// Moves some of a route's outbox into streams, exactly once, whatever fails or runs beside it.
/// False if the outbox was empty.
bool relay(store::Store& store, const std::string& route);

}  // namespace spillway::driver
