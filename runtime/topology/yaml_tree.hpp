#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "topology/problems.hpp"

namespace spillway::topology {

inline constexpr std::size_t max_topology_size = std::size_t{4} << 20U;

/// YAML with aliases and merges resolved, and every scalar as it was typed.
struct YamlNode {
  enum class Kind : std::uint8_t { empty, scalar, list, map };
  using Pointer = std::shared_ptr<const YamlNode>;

  Kind kind = Kind::empty;
  Place place;
  std::string text;
  std::vector<Pointer> keys;    ///< Of a map.
  std::vector<Pointer> values;  ///< Of a map or a list.
  std::size_t weight = 1;       ///< Its size with aliases written out.
};

/// Throws TopologyError if the text cannot be read at all; lesser faults go to `problems`.
YamlNode::Pointer parse_yaml(std::string_view yaml, Problems& problems);

}  // namespace spillway::topology
