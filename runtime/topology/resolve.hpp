#pragma once

#include <filesystem>
#include <string>

#include "spillway/topology.hpp"

namespace spillway::topology {

/// A valid topology as the runtime uses it: its folder is absolute, its node has a name, and each
/// job is also a route of the same name on a private stream.
Topology resolve(Topology topology);

/// Starts with a character that no user's name can have.
inline std::string job_stream(const std::string& job) { return '@' + job; }
inline bool is_job_stream(const std::string& stream) { return stream.starts_with('@'); }

inline std::filesystem::path data_folder(const Topology& topology) {
  return topology.folder / topology.data;
}

/// What a runtime keeps for itself. Nodes on one machine may share a topology file.
inline std::filesystem::path node_folder(const std::filesystem::path& data,
                                         const std::string& node) {
  return data / ("node-" + node);
}
inline std::filesystem::path node_folder(const Topology& topology) {
  return topology.database.empty() ? data_folder(topology)
                                   : node_folder(data_folder(topology), topology.node);
}

struct Address {
  std::string host;  ///< An IP address, without brackets.
  std::uint16_t port = 0;
};
/// `IP:PORT`, `[IP]:PORT` or `localhost:PORT`.
std::optional<Address> parse_address(const std::string& text);

/// Whether a route of `after` can go on just as it runs under `before`.
bool is_unchanged(const Topology& before, const Topology& after, const std::string& route);

/// Throw UsageError, with the nearest name, if there is none.
const StreamSpec& public_stream_named(const Topology& topology, const std::string& name);
const RouteSpec& route_named(const Topology& topology, const std::string& name);
const JobSpec& job_named(const Topology& topology, const std::string& name);

}  // namespace spillway::topology
