#pragma once

#include "store/store.hpp"

namespace spillway::store::postgres {

/// It connects when it is first used.
std::unique_ptr<Store> open(const Topology& topology, Patience patience);

}  // namespace spillway::store::postgres
