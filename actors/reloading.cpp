// How a running runtime takes a new topology.

#include <fmt/format.h>

#include "actors/internals.hpp"
#include "actors/tree.hpp"
#include "driver/route_setup.hpp"
#include "topology/resolve.hpp"

namespace spillway {

void Runtime::Internals::reload(const std::function<Topology()>& load) {
  // A start that waits for the store holds the lock, and the caller may have signals to heed.
  std::unique_lock lock{life_, std::defer_lock};
  if (is_running()) lock.lock();
  try {
    if (!lock || !is_running()) throw UsageError{"only a running runtime can reload"};
    if (!load && !options_.load_topology)
      throw UsageError{"this runtime's host gave it no way to reload"};
    Topology loaded = load ? load() : options_.load_topology();
    loaded.validate();
    board_.notice(
        "reloaded", {},
        change_to(std::make_shared<const Topology>(topology::resolve(std::move(loaded)))));
  } catch (const std::exception& error) {
    board_.notice("reload_failed", {}, std::string{"the old topology stays: "} + error.what());
    throw;
  }
}

std::string Runtime::Internals::change_to(const actors::TopologyPointer& next) {
  const auto fixed = [](const Topology& t) {
    return std::tuple{weakly_canonical(topology::data_folder(t)),
                      t.database,
                      t.lease,
                      t.node,
                      t.http,
                      t.http_token,
                      t.publish_token};
  };
  if (fixed(*next) != fixed(*topology())) {
    throw TopologyError{
        "data, database, lease, node, http and its tokens change only at a restart"};
  }
  ++version_;
  const auto saved = store_->routes();
  auto before = routes_.get();
  std::map<std::string, actors::Wiring> routes;
  std::vector<std::string> changes;
  for (const auto& [name, spec] : next->routes) {
    driver::check_against_state(saved, *next, name);
    if (!runs(name)) continue;
    const auto old = before.extract(name);
    const bool stays = old && topology::is_unchanged(*old.mapped()->topology, *next, name);
    routes[name] = stays ? old.mapped() : wire(next, name);
    // Its old life may still leave output.
    if (old && !stays && old.mapped()->needs_relay) routes[name]->needs_relay = true;
    if (!stays) changes.push_back(name + (old ? " changed" : " added"));
  }
  for (const auto& [name, wiring] : before) changes.push_back(name + " removed");
  for (const auto& [name, spec] : next->routes) {
    if (before.contains(spec.renamed_from) || must_wait_to_rename(spec)) continue;
    driver::ensure_state(*store_, saved, *next, name);
  }
  store_->declare_streams(*next);
  auto branches = actors::branches_of(*context_, next, routes, version_);

  topology_.set(next);
  routes_.set(routes);
  context_->root_children.set(branches);
  actors::send(context_->root.get(), actors::Reconfigure{std::move(branches)});
  board_.ring(actors::reloaded_topic);
  return changes.empty() ? "no route changed" : fmt::format("{}", fmt::join(changes, ", "));
}

}  // namespace spillway
