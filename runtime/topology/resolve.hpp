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

/// Throw UsageError, with the nearest name, if there is none.
const StreamSpec& public_stream_named(const Topology& topology, const std::string& name);
const RouteSpec& route_named(const Topology& topology, const std::string& name);
const JobSpec& job_named(const Topology& topology, const std::string& name);

}  // namespace spillway::topology
