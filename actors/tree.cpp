#include "actors/tree.hpp"

#include "actors/children.hpp"
#include "actors/supervisor.hpp"
#include "topology/resolve.hpp"

namespace spillway::actors {
namespace {

ChildSpec route_branch(Context& context, const Wiring& wiring, bool has_parcels) {
  const core::Policy& policy = wiring->policy();
  std::vector<ChildSpec> children;
  if (policy.spec.pull) {
    children = {pull_actor(context, wiring)};
  } else {
    children = {route_actor(context, wiring), drain_actor(context, wiring)};
    for (std::uint32_t slot = 0; slot < policy.workers; ++slot) {
      children.push_back(worker_actor(context, wiring, slot));
    }
  }
  const bool is_job = wiring->topology->jobs.contains(wiring->name);
  if (is_job) children.push_back(feeder_actor(context, wiring));
  if (has_parcels || wiring->needs_relay) {
    children.push_back(relay_actor(context, wiring->name));
  }
  return supervisor(context, (is_job ? "job:" : "route:") + wiring->name, std::move(children));
}

ChildSpec stream_branch(Context& context, const TopologyPointer& topology,
                        const std::string& name) {
  std::vector children{steward_actor(context, topology, name)};
  if (!topology->streams.at(name).follow.empty())
    children.push_back(follower_actor(context, topology, name));
  return supervisor(context, "stream:" + name, std::move(children), 1);
}

}  // namespace

std::vector<ChildSpec> branches_of(Context& context, const TopologyPointer& topology,
                                   const std::map<std::string, Wiring>& routes,
                                   std::uint64_t version) {
  std::vector children{clerk_actor(context), watcher_actor(context), reloader_actor(context)};
  for (const auto& [name, spec] : topology->streams) {
    if (topology::is_job_stream(name)) continue;
    // A stream's actors hold nothing that a restart would lose.
    children.emplace_back(stream_branch(context, topology, name)).version = version;
  }
  // Output that is still to be delivered needs a relay, whatever the topology now says.
  const auto with_parcels = context.store.routes_with_parcels();
  for (const auto& [name, wiring] : routes) {
    const bool has_parcels = std::count(with_parcels.begin(), with_parcels.end(), name) > 0;
    ChildSpec& branch = children.emplace_back(route_branch(context, wiring, has_parcels));
    branch.route = name;
    branch.version = wiring->version;
  }
  for (const auto& name : with_parcels) {
    if (routes.contains(name)) continue;
    children.push_back(supervisor(context, "route:" + name, {relay_actor(context, name)}));
  }
  return children;
}

}  // namespace spillway::actors
