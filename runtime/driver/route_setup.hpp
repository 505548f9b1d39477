#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/store.hpp"

// Matches the routes of a topology with the state that is stored.
namespace spillway::driver {

using SavedRoutes = std::map<std::string, core::Progress>;

/// The routes that have state which no route of the topology has or takes over.
std::vector<std::string> leftover_routes(const SavedRoutes& saved, const Topology& topology);

/// Throws TopologyError if starting the route could replay or skip events by accident.
void check_against_state(const SavedRoutes& saved, const Topology& topology,
                         const std::string& route);

/// Gives a route its first state, or that of `renamed_from`. Throws StoreBusy if it must wait.
void ensure_state(store::Store& store, const SavedRoutes& saved, const Topology& topology,
                  const std::string& route);

/// Says in which session a node runs a route, or with 0 that it no longer does.
void note_runs_here(store::Store& store, const std::string& route, const std::string& node,
                    std::uint64_t session);
/// A node that has said so and is in that state or a livelier one, if the data can have many.
std::optional<std::string> node_running(store::Store& store, const std::string& route,
                                        store::Node::State at_worst);

/// Waits for the route's ownership with the store's patience. Throws StoreBusy.
std::unique_ptr<store::Ownership> wait_to_own(store::Store& store, const std::string& route);

/// What a route that has no state yet begins with.
core::Progress first_progress(const RouteSpec& spec, store::Bounds stream);

}  // namespace spillway::driver
