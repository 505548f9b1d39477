#pragma once

#include "actors/context.hpp"

namespace spillway::actors {

/// The root supervisor's children, and so the whole tree.
std::vector<ChildSpec> branches_of(Context& context, const TopologyPointer& topology,
                                   const std::map<std::string, Wiring>& routes,
                                   std::uint64_t version);

}  // namespace spillway::actors
