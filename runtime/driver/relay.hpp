#pragma once

#include "store/store.hpp"

namespace spillway::driver {

/// Moves some of a route's outbox into streams, exactly once, whatever fails or runs beside it.
/// False if the outbox was empty.
bool relay(store::Store& store, const std::string& route);

inline void relay_all(store::Store& store, const std::string& route) {
  while (relay(store, route)) {
  }
}

}  // namespace spillway::driver
