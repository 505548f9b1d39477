#pragma once

#include "actors/context.hpp"

namespace spillway::actors {

/// The whole supervision tree. Routes `with_parcels` get a relay, whatever the topology now says.
ChildSpec root_of(Context& context, const TopologyPointer& topology,
                  const std::map<std::string, Wiring>& routes,
                  const std::vector<std::string>& with_parcels);

}  // namespace spillway::actors
