#include "driver/visit.hpp"

#include <fmt/format.h>

#include "driver/relay.hpp"
#include "driver/route_setup.hpp"
#include "system/host.hpp"
#include "text/suggest.hpp"
#include "topology/resolve.hpp"

namespace spillway::driver {

Visit::Visit(store::Store& store, const Topology& topology, const std::string& route,
             std::unique_ptr<store::Ownership> ownership, TellNotice tell)
    : store_{store},
      driver_{{store, topology, route, no_limits_, std::nullopt, {}, system::random_id()},
              std::move(ownership),
              {}},
      tell_{std::move(tell)} {}

std::vector<core::Assignment> Visit::settle(bool may_start) {
  while (true) {
    auto orders = driver_.turn({}, may_start);
    for (const Notice& notice : orders.notices) tell_(notice);
    const bool again = orders.next_turn && *orders.next_turn <= Duration::zero();
    if (!orders.work.assignments.empty()) return std::move(orders.work.assignments);
    if (again) continue;
    if (!may_start || store_.patience().stop.stop_requested() || !driver_.drain_once()) return {};
  }
}

Reply send_request(store::Store& store, const Topology& topology, const std::string& route,
                   const Request& request, const store::Patience& patience) {
  const RouteSpec& spec = topology::route_named(topology, route);
  const bool feeds =
      request.kind == Request::Kind::retry_dead || request.kind == Request::Kind::seek;
  if (feeds && topology.jobs.contains(route)) {
    throw UsageError{route +
                     " is a job: its items come back only through its list, in a later run"};
  }
  store::RouteStore& state = store.route(route);
  if (const auto progress = state.progress(); !progress || progress->stream != spec.from) {
    ensure_state(store, store.routes(), topology, route);
  }
  const auto id = state.post(core::encode(request));
  store.ring(store::route_topic(route));
  const store::Patience each_step{patience.wait + spec.kill_grace, patience.stop};
  auto deadline = each_step.deadline();
  auto reply = state.reply_to(id);
  for (auto dead = state.progress().value().counters.dead; !reply; reply = state.reply_to(id)) {
    // Only a lead can end the attempts that nodes are running, so a node that could lead goes
    // first.
    if (auto ownership =
            node_running(store, route, store::Node::State::live) ? nullptr : state.try_own()) {
      Visit{store, topology, route, std::move(ownership), [](const Notice&) {}}.settle();
      store.ring(store::route_topic(route));
    } else if (const auto left = state.progress().value().counters.dead; left < dead) {
      dead = left;
      deadline = each_step.deadline();
    } else if (!deadline.pause()) {
      state.withdraw(id);
      throw StoreBusy{fmt::format("the owner of route {} does not answer: {}", route,
                                  store.fleet().describe_live().value_or("another command"))};
    }
  }
  state.withdraw(id);
  return core::decode<Reply>(*reply);
}

core::Progress forget_route(store::Store& store, const std::string& route) {
  const auto saved = store.routes();
  if (!saved.contains(route)) {
    throw UsageError{fmt::format("no state is stored for a route '{}'{}", route,
                                 text::suggestion(route, text::keys_of(saved)))};
  }
  const auto ownership = store.route(route).try_own();
  if (!ownership) {
    throw Error{
        fmt::format("route {} is running; take it out of the topology and reload first", route)};
  }
  relay_all(store, route);
  ownership->forget();
  return saved.at(route);
}

}  // namespace spillway::driver
