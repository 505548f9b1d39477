#include "spillway/error.hpp"
#include "spillway/topology.hpp"
#include "system/fd.hpp"
#include "topology/validate.hpp"
#include "topology/yaml_reader.hpp"

namespace spillway {

Topology Topology::load(const std::filesystem::path& file) {
  std::string yaml;
  try {
    yaml = system::read_file(file, topology::max_topology_size + 1);
  } catch (const Error& error) {
    throw TopologyError{std::string{"no topology: "} + error.what()};
  }
  return parse(yaml, std::filesystem::absolute(file).parent_path(), file.string());
}

Topology Topology::parse(std::string_view yaml, const std::filesystem::path& folder,
                         const std::string& name) {
  topology::Problems problems{name};
  Topology result;
  result.folder = folder;
  topology::read_yaml(*topology::parse_yaml(yaml, problems), result, problems);
  topology::validate(result, problems);
  problems.raise();
  return result;
}

void Topology::validate() const {
  topology::Problems problems{"topology"};
  topology::validate(*this, problems);
  problems.raise();
}

}  // namespace spillway
