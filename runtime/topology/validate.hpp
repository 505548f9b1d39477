#pragma once

#include "spillway/topology.hpp"
#include "topology/problems.hpp"

namespace spillway::topology {

/// Checks the values, and how they fit together, whether they came from a file or from code.
void validate(const Topology& topology, Problems& problems);

}  // namespace spillway::topology
