#pragma once

#include "spillway/topology.hpp"
#include "topology/problems.hpp"
#include "topology/yaml_tree.hpp"

namespace spillway::topology {

/// Fills `topology` from a YAML tree as the schema says, and tells `problems` where each key is.
void read_yaml(const YamlNode& root, Topology& topology, Problems& problems);

}  // namespace spillway::topology
