#include "driver/route_setup.hpp"

#include <fmt/format.h>

#include <set>

#include "driver/drain.hpp"
#include "driver/relay.hpp"

namespace spillway::driver {

std::vector<std::string> leftover_routes(const SavedRoutes& saved, const Topology& topology) {
  std::set<std::string> names;
  for (const auto& [name, progress] : saved) {
    if (!topology.routes.contains(name)) names.insert(name);
  }
  if (names.empty()) return {};
  for (const auto& [name, route] : topology.routes) {
    if (!saved.contains(name)) names.erase(route.renamed_from);
  }
  return {names.begin(), names.end()};
}

void check_against_state(const SavedRoutes& saved, const Topology& topology,
                         const std::string& route) {
  const RouteSpec& spec = topology.routes.at(route);
  const auto own = saved.find(saved.contains(route) ? route : spec.renamed_from);
  if (own != saved.end()) {
    if (own->second.stream == spec.from) return;
    throw TopologyError{
        fmt::format("routes.{}: the stored state of '{}' is a cursor in stream '{}', not '{}'; "
                    "give the route a "
                    "new name, or delete that state with: spillway forget TOPOLOGY {}",
                    route, own->first, own->second.stream, spec.from, own->first)};
  }
  if (spec.start) return;
  for (const auto& leftover : leftover_routes(saved, topology)) {
    if (saved.at(leftover).stream != spec.from) continue;
    throw TopologyError{fmt::format(
        "routes.{0}: this route is new, and route '{1}' on the same stream is gone from the "
        "topology; add 'renamed_from: {1}' to go on from its cursor, or 'start: oldest' or "
        "'start: newest' to begin anew",
        route, leftover)};
  }
}

void note_runs_here(store::Store& store, const std::string& route, const std::string& node,
                    std::uint64_t session) {
  const store::Document note{fmt::format("runs/{}/{}", route, node), std::to_string(session),
                             session == 0 ? std::optional{Time{}} : std::nullopt};
  store.put_documents({&note, 1}, true);
}

std::optional<std::string> node_running(store::Store& store, const std::string& route,
                                        store::Node::State at_worst) {
  if (!store.fleet().is_shared()) return std::nullopt;
  for (const store::Node& node : store.fleet().nodes()) {
    if (node.state <= at_worst && store.document(fmt::format("runs/{}/{}", route, node.name)) ==
                                      std::to_string(node.session)) {
      return node.name;
    }
  }
  return std::nullopt;
}

std::unique_ptr<store::Ownership> wait_to_own(store::Store& store, const std::string& route) {
  for (auto deadline = store.patience().deadline();;) {
    if (auto ownership = store.route(route).try_own()) return ownership;
    if (!deadline.pause()) throw StoreBusy{"route " + route + " is locked by another process"};
  }
}

core::Progress first_progress(const RouteSpec& spec, store::Bounds stream) {
  return {.stream = spec.from,
          .cursor = spec.start == Start::newest ? stream.last : stream.first - 1};
}

void ensure_state(store::Store& store, const SavedRoutes& saved, const Topology& topology,
                  const std::string& route) {
  check_against_state(saved, topology, route);
  if (saved.contains(route)) return;
  const RouteSpec& spec = topology.routes.at(route);
  const auto node = saved.contains(spec.renamed_from)
                        ? node_running(store, spec.renamed_from, store::Node::State::silent)
                        : std::nullopt;
  if (node) {
    throw StoreError{fmt::format("route {} takes over from {}, which node {} still runs", route,
                                 spec.renamed_from, *node)};
  }
  const auto ownership = wait_to_own(store, route);
  if (store.route(route).progress()) return;

  if (saved.contains(spec.renamed_from)) {
    const auto former = wait_to_own(store, spec.renamed_from);
    // Streams know a route's parcels by its name.
    relay_all(store, spec.renamed_from);
    return former->rename(route);
  }
  store::StreamLog& log = store.stream(spec.from);
  core::Progress progress = first_progress(spec, log.bounds());
  progress.landmarks = landmarks_before(log, progress.cursor + 1);
  ownership->commit({.progress = &progress, .changes = {.needs_sync = true}});
}

}  // namespace spillway::driver
