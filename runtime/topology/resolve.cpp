#include "topology/resolve.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>

#include "spillway/error.hpp"
#include "system/host.hpp"
#include "text/suggest.hpp"
#include "text/units.hpp"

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

std::optional<Address> parse_address(const std::string& text) {
  const auto colon = text.rfind(':');
  if (colon == std::string::npos) return std::nullopt;
  Address address{text.substr(0, colon)};
  if (address.host == "localhost") address.host = "127.0.0.1";
  const bool is_v6 = address.host.starts_with('[') && address.host.ends_with(']');
  if (is_v6) address.host = address.host.substr(1, address.host.size() - 2);
  in6_addr bytes{};
  const auto port =
      text::parse_number<decltype(address.port)>(std::string_view{text}.substr(colon + 1));
  address.port = port.value_or(0);
  const bool valid =
      port && ::inet_pton(is_v6 ? AF_INET6 : AF_INET, address.host.c_str(), &bytes) == 1;
  return valid ? std::optional{address} : std::nullopt;
}

bool is_unchanged(const Topology& before, const Topology& after, const std::string& route) {
  const RouteSpec& spec = after.routes.at(route);
  if (!before.routes.contains(route) || before.routes.at(route) != spec ||
      before.folder != after.folder || before.jobs.contains(route) != after.jobs.contains(route)) {
    return false;
  }
  const auto same_events = [&](const std::string& stream) {
    if (stream.empty()) return true;
    StreamSpec old = before.streams.at(stream);
    old.retention = after.streams.at(stream).retention;
    old.follow = after.streams.at(stream).follow;
    return old == after.streams.at(stream);
  };
  const auto same_limit = [&](const auto& name) {
    return before.limits.at(name) == after.limits.at(name);
  };
  return same_events(spec.from) && same_events(spec.to) && same_events(spec.dead_to) &&
         std::all_of(spec.limit.begin(), spec.limit.end(), same_limit) &&
         (!after.jobs.contains(route) || before.jobs.at(route) == after.jobs.at(route));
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
