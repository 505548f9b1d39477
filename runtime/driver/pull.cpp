#include "driver/pull.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "driver/route_setup.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::driver {
namespace {

std::unique_ptr<store::Ownership> own_pull_route(store::Store& store, const Topology& topology,
                                                 const std::string& route) {
  if (!topology::route_named(topology, route).pull) {
    throw UsageError{fmt::format("route {} has workers of its own; this needs pull: true", route)};
  }
  if (const auto progress = store.route(route).progress()) {
    check_against_state({{route, *progress}}, topology, route);
  } else {
    ensure_state(store, store.routes(), topology, route);
  }
  return wait_to_own(store, route);
}

}  // namespace

Pull::Pull(store::Store& store, const Topology& topology, const std::string& route_name,
           TellNotice tell)
    : visit_{store, topology, route_name, own_pull_route(store, topology, route_name),
             std::move(tell)},
      policy_{visit_.driver().policy()} {
  visit_.settle();
  // Claims with no delivery were never handed out. Deliveries with no claim lost their events to
  // retention.
  std::set<std::uint32_t> unheld;
  for (const core::Entry* entry : route().window().entries()) {
    if (entry->mark.worker) unheld.insert(*entry->mark.worker);
  }
  const auto deliveries = progress().deliveries;
  for (const core::Delivery& delivery : deliveries) {
    if (unheld.erase(delivery.slot) == 0) close(delivery.id, std::nullopt);
  }
  for (const auto slot : unheld) visit_.driver().report({.slot = slot, .closed = true});
}

core::Delivery* Pull::find(std::uint64_t id) {
  const auto& stored = progress().deliveries;
  const auto at = std::find_if(stored.begin(), stored.end(), [&](auto& d) { return d.id == id; });
  return at == stored.end() ? nullptr : &route().edit_progress().deliveries[at - stored.begin()];
}

Attempt Pull::attempt_of(const core::Delivery& delivery, Ending ending, std::string error) {
  const core::Now present = now();
  return {.started = present.wall - (present.route - delivery.handed),
          .duration = present.route - delivery.handed,
          .outcome = ending,
          .error = std::move(error)};
}

Attempt Pull::lapse_of(const core::Delivery& delivery) {
  return attempt_of(delivery, Ending::timeout,
                    fmt::format("delivery {} was not acknowledged within {}", delivery.id,
                                text::format_duration(delivery.deadline - delivery.handed)));
}

bool Pull::is_spent(const core::Delivery& delivery) {
  const auto* earlier = route().history_of(route().claims_of(delivery.slot).tasks.at(0).ticket);
  core::History history = earlier == nullptr ? core::History{} : *earlier;
  history.spent += delivery.lapses.size() + 1;
  history.begin(delivery.first_handed, now().route);
  return core::exhausted(policy_, history, now().route).has_value();
}

void Pull::close(std::uint64_t id, std::optional<Attempt> failure) {
  const core::Delivery delivery = *find(id);
  const auto tasks = route().claims_of(delivery.slot).tasks;
  std::shared_ptr<core::Trouble> trouble;
  if (failure) {
    trouble = std::make_shared<core::Trouble>(core::Trouble{
        std::move(*failure), {}, static_cast<std::uint32_t>(tasks.size()), delivery.lapses});
  }
  core::Report report{.slot = delivery.slot, .closed = true};
  for (const core::Task& task : tasks) report.results.push_back({task.ticket, true, trouble});
  std::erase_if(route().edit_progress().deliveries, [&](auto& d) { return d.id == id; });
  visit_.driver().report(std::move(report));
  visit_.settle();
}

void Pull::expire() {
  const auto deliveries = progress().deliveries;
  for (const core::Delivery& delivery : deliveries) {
    if (delivery.deadline <= now().route && is_spent(delivery))
      close(delivery.id, lapse_of(delivery));
  }
}

std::optional<Pull::Handout> Pull::next() {
  expire();
  if (progress().paused) return std::nullopt;
  std::set<std::uint32_t> taken;
  for (const core::Delivery& stored : progress().deliveries) {
    taken.insert(stored.slot);
    if (stored.deadline > now().route) continue;
    core::Delivery& delivery = *find(stored.id);
    delivery.lapses.push_back(lapse_of(delivery));
    core::Counters& counters = route().edit_progress().counters;
    ++counters.timeouts;
    ++counters.failures;
    return hand_out(delivery);
  }
  if (taken.size() >= policy_.workers) return std::nullopt;
  std::uint32_t slot = 0;
  while (taken.contains(slot)) ++slot;
  visit_.driver().open_slot(slot);
  if (visit_.settle(true).empty()) return std::nullopt;
  core::Progress& edited = route().edit_progress();
  return hand_out(edited.deliveries.emplace_back(
      core::Delivery{.id = ++edited.last_delivery, .slot = slot, .first_handed = now().route}));
}

Pull::Handout Pull::hand_out(core::Delivery& delivery) {
  delivery.handed = now().route;
  delivery.deadline = delivery.handed + policy_.timeout;
  Handout handout{delivery.id, 0, route().claims_of(delivery.slot)};
  for (core::Task& task : handout.events.tasks) task.attempt += delivery.lapses.size();
  handout.attempt = handout.events.tasks.at(0).attempt;
  visit_.settle();
  return handout;
}

Pull::Answer Pull::answer_for_missing(std::uint64_t id) {
  return id >= 1 && id <= progress().last_delivery ? Answer::closed : Answer::unknown;
}

Pull::Answer Pull::acknowledge(std::uint64_t id, const std::optional<std::string>& error) {
  const core::Delivery* delivery = find(id);
  if (delivery == nullptr) return answer_for_missing(id);
  close(id, error ? std::optional{attempt_of(*delivery, Ending::failed, *error)} : std::nullopt);
  return Answer::accepted;
}

Pull::Answer Pull::extend(std::uint64_t id, Duration by) {
  core::Delivery* delivery = find(id);
  if (delivery == nullptr) return answer_for_missing(id);
  delivery->deadline = std::max(delivery->deadline, now().route + by);
  visit_.settle();
  return Answer::accepted;
}

std::optional<Duration> Pull::next_change() {
  if (progress().paused) return std::nullopt;
  const bool has_room = progress().deliveries.size() < policy_.workers;
  Time next = has_room ? route().next_due() : core::never;
  for (const core::Delivery& delivery : progress().deliveries)
    next = std::min(next, delivery.deadline);
  return next == core::never ? std::nullopt : std::optional{next - now().route};
}

}  // namespace spillway::driver
