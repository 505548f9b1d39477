#include "simulation/referee.hpp"

#include <fmt/format.h>

#include <charconv>

namespace spillway::simulation {

Referee::Referee(World& world, const Scenario& scenario, MemoryData& data)
    : world_{world}, scenario_{scenario}, data_{data} {
  for (const auto& [name, spec] : scenario.topology.routes) {
    routes_.emplace(name,
                    RouteView{.policy = {scenario.topology, name}, .idle_since = world.now()});
  }
}

std::string Referee::add_event(Fate fate, bool is_item) {
  item_count_ += is_item ? 1 : 0;
  events_.push_back({std::move(fate), is_item, world_.now()});
  return data_of(events_.size() - 1);
}

std::string Referee::data_of(std::size_t event) const {
  return fmt::format(R"({{"n":{},"wanted":{}}})", event, fate_of(event).is_wanted);
}

std::size_t Referee::number_in(std::string_view data) {
  std::size_t number = 0;
  std::from_chars(data.begin() + data.find(R"("n":)") + 4, data.end(), number);
  return number;
}

std::vector<std::size_t> Referee::items_left() const {
  std::vector<std::size_t> left;
  for (std::size_t n = 0; n < events_.size(); ++n) {
    const auto& on = events_[n].on;
    if (events_[n].is_item && (!on.contains("j") || on.at("j").successes == 0)) left.push_back(n);
  }
  return left;
}

std::string Referee::lane_of(const RouteView& route, std::size_t event) const {
  if (route.policy.order == Order::none) return {};
  return route.policy.order == Order::strict ? "all" : fate_of(event).key;
}

void Referee::granted(const std::string& route, std::size_t event) {
  if (routes_.at(route).policy.spec.limit.empty()) return;
  const LimitSpec& limit = scenario_.topology.limits.at("l");
  if (!limit.count) return;
  auto& window = grants_[limit.per_key ? fate_of(event).key : ""];
  window.push_back(world_.now());
  while (world_.now() - window.front() >= limit.per.value()) window.pop_front();
  SIMULATION_REQUIRE(window.size() <= *limit.count, "{} starts in one window", window.size());
}

Referee::RunHandle Referee::began(const std::string& route, std::vector<std::size_t> events,
                                  Instant ends) {
  RouteView& view = routes_.at(route);
  if (view.running++ == 0) view.idle += world_.now() - view.idle_since;
  const Run run{route, std::move(events), world_.now(), ends};
  check_concurrency(run);
  for (const auto event : run.events) {
    Record& record = events_.at(event).on[route];
    SIMULATION_REQUIRE(!scenario_.is_calm || route == "j" || record.demotions == 0,
                       "dead letter {} ran again on {}", event, route);
    if (record.first_start) continue;
    record.first_start = world_.now();
    record.held = -view.idle;
  }
  return runs_.insert(runs_.end(), run);
}

void Referee::check_concurrency(const Run& run) const {
  const RouteView& view = routes_.at(run.route);
  // A new lead cannot learn the key of an event that a hard cap has dropped.
  const auto is_forgotten = [&](std::size_t event) {
    return scenario_.has_cap && scenario_.is_shared && !events_[event].is_item &&
           event + 1 - item_count_ < data_.streams["s"].bounds.first;
  };
  if (view.policy.spec.pull || is_forgotten(run.events.front())) return;
  std::map<std::string, std::uint32_t> under_limit;
  for (const Run& other : runs_) {
    if (other.ends <= world_.now()) continue;
    std::set<std::string> keys;
    for (const auto theirs : other.events) {
      if (is_forgotten(theirs)) continue;
      keys.insert(fate_of(theirs).key);
      for (const auto ours : run.events) {
        const auto lane = lane_of(view, ours);
        const bool clash = ours == theirs || (!lane.empty() && lane == lane_of(view, theirs));
        SIMULATION_REQUIRE(other.route != run.route || !clash, "events {} and {} run at once on {}",
                           ours, theirs, run.route);
      }
    }
    if (routes_.at(other.route).policy.spec.limit.empty()) continue;
    if (!scenario_.topology.limits.at("l").per_key)
      keys = keys.empty() ? keys : std::set<std::string>{""};
    for (const auto& key : keys) ++under_limit[key];
  }
  if (view.policy.spec.limit.empty()) return;
  const LimitSpec& limit = scenario_.topology.limits.at("l");
  for (const auto event : run.events) {
    SIMULATION_REQUIRE(under_limit[limit.per_key ? fate_of(event).key : ""] <
                           limit.concurrency.value_or(UINT32_MAX),
                       "event {} is one too many for the limit's concurrency", event);
  }
}

void Referee::ended(RunHandle run) {
  RouteView& view = routes_.at(run->route);
  if (--view.running == 0) view.idle_since = world_.now();
  for (const auto event : run->events)
    events_[event].on[run->route].held += world_.now() - run->began;
  runs_.erase(run);
}

Fate::Kind Referee::act(const std::string& route, std::size_t event) {
  const Fate& fate = fate_of(event);
  if (events_[event].on[route].misbehaved++ >= fate.times) return Fate::Kind::fine;
  if (fate.kind == Fate::Kind::throttles) routes_.at(route).throttled_until = world_.now() + 2s;
  return fate.kind;
}

void Referee::blame(const std::string& route, std::size_t event, Ending ending) {
  Record& record = events_[event].on[route];
  // Until it is a suspect itself, an event that kills the runtime is an accident to those that are.
  if (fate_of(event).kind == Fate::Kind::kills_node && record.deaths == 0) ++accidents_;
  record.deaths += ending == Ending::orphaned ? 1 : 0;
  record.failures += ending == Ending::failed || ending == Ending::timeout ? 1 : 0;
  record.was_snoozed = record.was_snoozed || ending == Ending::snoozed;
  record.was_rejected = record.was_rejected || ending == Ending::rejected;
}

void Referee::succeeded(const std::string& route, std::size_t event) {
  ++events_[event].on[route].successes;
}

void Referee::check_commit(const std::string& route, const store::Commit& commit) {
  const core::Progress& progress = *commit.progress;
  const core::Counters& c = progress.counters;
  const MemoryData::Route& kept = data_.routes.at(route);
  SIMULATION_REQUIRE(
      c.done + c.filtered + c.dead + c.dropped + c.skipped + c.aside + progress.open_count() ==
          progress.cursor + c.replayed,
      "the events of {} do not add up", route);
  SIMULATION_REQUIRE(c.aside == kept.rows.size() && c.dead == kept.dead.size(),
                     "the counters of {} do not match its rows", route);
  RouteView& view = routes_.at(route);
  count_lapses(view, progress);
  view.had_outage = view.had_outage || progress.outage;
  for (const core::DeadRow& dead : commit.changes.put_dead) check_demotion(view, dead);
}

// A delivery that a consumer does not acknowledge has failed, whether or not it heard of it.
void Referee::count_lapses(RouteView& route, const core::Progress& progress) {
  for (const core::Delivery& delivery : progress.deliveries) {
    if (std::exchange(route.handed[delivery.id], delivery.handed) == delivery.handed) continue;
    progress.each_claim([&](const core::Span& span) {
      for (auto at = span.first; span.mark.worker == delivery.slot && at < span.end(); ++at) {
        Record& record = events_.at(core::offset_of(at) - 1 + item_count_).on[route.policy.name];
        ++record.failures;
        if (!record.first_start) record.first_start = world_.now();
      }
    });
  }
}

void Referee::check_demotion(RouteView& route, const core::DeadRow& dead) {
  const core::Policy& policy = route.policy;
  const auto event = number_in(dead.row.data);
  Record& record = events_[event].on[policy.name];
  ++record.demotions;
  const bool is_job = policy.name == "j";
  const Duration age = world_.now() - record.first_start.value_or(world_.now());
  const bool has_failed = record.failures > 0 || record.was_snoozed;
  const std::map<Reason, bool> is_allowed{
      {Reason::attempts, record.failures >= policy.spec.retry.max_attempts},
      {Reason::age,
       is_job || (has_failed && (age + 400ms >= policy.max_age || scenario_.steps_clocks))},
      {Reason::orphans, record.deaths + accidents_ >= policy.spec.retry.max_orphans},
      {Reason::rejected, record.was_rejected}};
  SIMULATION_REQUIRE(is_allowed.contains(dead.reason) && is_allowed.at(dead.reason),
                     "event {} was demoted on {} for {}, after {} failures and {} deaths", event,
                     policy.name, name_of(dead.reason), record.failures, record.deaths);

  const bool waits_for_others =
      route.had_outage || !policy.spec.limit.empty() || route.throttled_until > record.first_start;
  if (!scenario_.is_calm || waits_for_others || is_job || policy.spec.pull) return;
  const Duration held = record.held + route.idle +
                        (route.running == 0 ? world_.now() - route.idle_since : Duration{});
  const Duration bound = core::worst_hold(policy).blocked;
  SIMULATION_REQUIRE(held <= bound + 100ms, "event {} held {} for {} µs, past the bound of {} µs",
                     event, policy.name, held.count(), bound.count());
  SIMULATION_REQUIRE(
      record.failures <= policy.spec.retry.max_attempts || policy.order != Order::none,
      "event {} was tried {} times on {}", event, record.failures, policy.name);
}

bool Referee::is_for(const std::string& route, const Event& event) const {
  return !event.is_item && (routes_.at(route).policy.spec.match.empty() || event.fate.is_wanted);
}

void Referee::check_nothing_is_dammed() {
  for (const auto& [name, route] : routes_) {
    const RouteSpec& spec = route.policy.spec;
    const Instant long_ago = world_.now() - 500ms;
    if (name == "j" || spec.pull || !spec.limit.empty() || route.running > 0 ||
        std::max(route.idle_since, route.throttled_until) > long_ago) {
      continue;
    }
    std::set<std::string> blocked;
    for (std::size_t n = 0; n < events_.size() && events_[n].published < long_ago; ++n) {
      const Record& record = events_[n].on[name];
      if (!is_for(name, events_[n]) || record.demotions > 0) continue;
      const auto lane = lane_of(route, n);
      if (record.successes > 0 && !blocked.contains(lane)) continue;
      const bool is_first = lane.empty() || blocked.insert(lane).second;
      SIMULATION_REQUIRE(!is_first || record.first_start, "{} idles while event {} could start",
                         name, n);
    }
  }
}

bool Referee::is_all_settled() const {
  for (const auto& [name, route] : routes_) {
    const MemoryData::Route& kept = data_.routes.at(name);
    const auto progress = core::decode<core::Progress>(kept.progress);
    const MemoryData::Stream& stream = data_.streams[progress.stream];
    if (!kept.outbox.empty() || !stream.delayed.empty()) return false;
    if (name == "j") continue;
    if (progress.cursor < stream.bounds.last || !progress.open.empty() || !kept.rows.empty())
      return false;
  }
  const auto& jobs = scenario_.topology.jobs;
  if (jobs.empty() || jobs.at("j").run_timeout < 1h) return true;
  // Items that always fail stay, and a page that is full of them stalls the job.
  const auto left = items_left();
  const auto is_hopeless = [&](auto item) { return fate_of(item).times == Fate::always; };
  return std::all_of(left.begin(), left.end(), is_hopeless) ||
         std::count_if(left.begin(), left.end(), is_hopeless) >= 10;
}

std::vector<std::size_t> Referee::events_in(const std::string& stream) const {
  std::vector<std::size_t> found;
  for (const auto& chunk : data_.streams[stream].chunks) {
    for (std::string_view rest = chunk.events; !rest.empty();) {
      found.push_back(number_in(core::take_event(rest).data));
    }
  }
  return found;
}

void Referee::check_end() {
  for (auto& [name, route] : routes_) {
    if (name != "j") check_route_end(name, route);
  }
  std::vector<std::uint32_t> told(events_.size());
  for (const auto event : events_in("a-dead")) ++told[event];
  for (std::size_t n = 0; n < events_.size(); ++n) {
    SIMULATION_REQUIRE(told[n] == events_[n].on["a"].demotions, "dead_to told of {} {} times", n,
                       told[n]);
  }
}

void Referee::check_route_end(const std::string& name, RouteView& route) {
  const MemoryData::Route& kept = data_.routes.at(name);
  const core::Counters counters = core::decode<core::Progress>(kept.progress).counters;
  SIMULATION_REQUIRE(counters.retrying == 0, "{} counts retries that it does not have", name);
  SIMULATION_REQUIRE(counters.skipped == 0 || scenario_.has_cap, "{} skipped events", name);
  std::vector<int> settled(events_.size());
  std::map<std::string, std::size_t> newest;
  for (const auto event : events_in(name + "-out")) {
    ++settled[event];
    if (lane_of(route, event).empty() || events_[event].on[name].demotions > 0) continue;
    const auto before = std::exchange(newest[lane_of(route, event)], event);
    SIMULATION_REQUIRE(before <= event, "on {}, event {} came after {}", name, event, before);
  }
  for (const auto& [position, dead] : kept.dead) ++settled[number_in(dead.row.data)];
  std::uint64_t missing = 0;
  for (std::size_t n = 0; n < events_.size(); ++n) {
    if (route.policy.spec.pull && settled[n] == 0 && events_[n].on[name].successes > 0)
      ++settled[n];
    const int wanted = is_for(name, events_[n]) ? 1 : 0;
    SIMULATION_REQUIRE(settled[n] <= wanted, "event {} was settled {} times on {}", n, settled[n],
                       name);
    missing += wanted - settled[n];
  }
  SIMULATION_REQUIRE(missing <= counters.skipped, "{} lost {} events", name, missing);
}

}  // namespace spillway::simulation
