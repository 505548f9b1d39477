#pragma once

#include "store/store.hpp"

namespace spillway::inspect {

/// Says which of an ordered route's dead letters would run after later events of their key, if any.
std::string overtaken_warning(store::Store& store, const Topology& topology,
                              const std::string& route, const DeadFilter& filter);

}  // namespace spillway::inspect
