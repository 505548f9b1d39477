#include "topology/resolve.hpp"

#include <fmt/format.h>

#include "spillway/error.hpp"
#include "system/host.hpp"
#include "text/suggest.hpp"

namespace spillway::topology {
namespace {

template <class Spec>
const Spec& named(const std::map<std::string, Spec>& specs, const std::string& name,
                  const char* noun) {
  const auto at = specs.find(name);
  if (at != specs.end()) return at->second;
  throw UsageError{fmt::format("the topology has no {} '{}'{}", noun, name,
                               text::suggestion(name, text::keys_of(specs)))};
}

}  // namespace

Topology resolve(Topology topology) {
  topology.folder = std::filesystem::absolute(topology.folder);
  if (topology.node.empty()) topology.node = system::host_name();
  for (const auto& [name, job] : topology.jobs) {
    topology.streams[job_stream(name)] = {.format = job.format, .key = job.key};
    RouteSpec& route = topology.routes[name] = job.route;
    route.from = job_stream(name);
    if (job.list.empty()) route.timeout = job.run_timeout;
  }
  return topology;
}

const StreamSpec& public_stream_named(const Topology& topology, const std::string& name) {
  if (is_job_stream(name)) throw UsageError{"stream " + name + " is private to its job"};
  return named(topology.streams, name, "stream");
}

const RouteSpec& route_named(const Topology& topology, const std::string& name) {
  return named(topology.routes, name, "route");
}

const JobSpec& job_named(const Topology& topology, const std::string& name) {
  return named(topology.jobs, name, "job");
}

}  // namespace spillway::topology
