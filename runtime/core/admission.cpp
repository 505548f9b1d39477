#include "core/admission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/range/iterator_range_core.hpp>
#include <utility>

namespace spillway::core {
namespace {

std::string budget_name(const std::string& limit, std::string_view key) {
  return fmt::format("limit/{}/{}", limit, key);
}

/// A limit has one budget, or one for each key.
auto budgets_under(const std::string& limit, auto& budgets) {
  std::string end = budget_name(limit, "");
  const auto first = budgets.lower_bound(end);
  ++end.back();
  return boost::make_iterator_range(first, budgets.lower_bound(end));
}

}  // namespace

void Admission::join(const Topology& topology, const std::string& route) {
  const RouteSpec& spec = topology.routes.at(route);
  clients_[route] = {.spec = &spec, .joined = ++serial_};
  for (const auto& limit : spec.limit) limits_[limit] = topology.limits.at(limit);
}

Admission::Budgets::iterator Admission::budget_of(const std::string& limit, std::string_view key,
                                                  Time now) {
  const LimitSpec& spec = limits_.at(limit);
  const auto name = budget_name(limit, spec.per_key ? key : "");
  const auto at = budgets_.find(name);
  return at != budgets_.end() ? at : budgets_.try_emplace(name, spec, load_(name), now).first;
}

bool Admission::must_yield(const Client& client, const std::string& limit) const {
  const auto place = [](const Client& c) {
    return std::tuple{-std::int64_t{c.spec->priority}, c.last_served, c.joined};
  };
  return std::any_of(clients_.begin(), clients_.end(), [&](const auto& other) {
    return other.second.waits_for == limit && place(other.second) < place(client);
  });
}

Permit Admission::acquire(const std::string& route, std::string_view key,
                          const std::vector<double>& costs, bool opens_attempt, Time now) {
  Client& client = clients_.at(route);
  const auto& limits = client.spec->limit;
  Grant grant{&client, now, {}};
  Permit refusal;
  std::vector<const std::string*> names;
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const LimitSpec& spec = limits_.at(limits[i]);
    if (spec.count && costs[i] > *spec.count) {
      return {.verdict = Permit::Verdict::impossible,
              .why = fmt::format("its cost of {} is above limit {}, which allows {}", costs[i],
                                 limits[i], *spec.count)};
    }
    auto& [name, budget] = *budget_of(limits[i], key, now);
    const Budget::Need need{costs[i], opens_attempt, opens_attempt || spec.per_key};
    Time available = budget.available(need, now);
    if (available == now && !spec.per_key && must_yield(client, limits[i])) available = never;
    if (available > now && refusal.verdict != Permit::Verdict::key_waits) {
      refusal = {
          .verdict = spec.per_key ? Permit::Verdict::key_waits : Permit::Verdict::route_waits,
          .wait = available == never ? std::nullopt : std::optional{available - now},
          .why = limits[i]};
    }
    const bool outlasts_window = usual_duration(client) >= spec.per.value_or(Duration{});
    // A serve child's first attempt also waits for the child to start.
    const bool is_cold = !client.spec->serve.empty() && usual_duration(client) == Duration{};
    const Duration allowance = is_cold ? Budget::longest_lateness : budget.most_lateness();
    grant.shares.push_back({&budget, need, outlasts_window ? now : now + allowance});
    if (spec.count) names.push_back(&name);
  }
  if (refusal.verdict == Permit::Verdict::key_waits) client.key_waits_for = refusal.why;
  if (refusal.verdict == Permit::Verdict::route_waits) client.waits_for = refusal.why;
  if (refusal.verdict != Permit::Verdict::granted) return refusal;

  for (const Share& share : grant.shares) share.budget->begin(share.need, now, share.counted_at);
  for (const std::string* name : names) unsaved_.insert(*name);
  client.changed = client.served = true;
  grants_.emplace(++serial_, std::move(grant));
  return {.handle = serial_};
}

std::uint64_t Admission::inherit(const std::string& route, std::string_view key, Time now) {
  Client& client = clients_.at(route);
  Grant grant{&client, never, {}};
  for (const auto& limit : client.spec->limit) {
    Budget& budget = budget_of(limit, key, now)->second;
    budget.inherit();
    grant.shares.push_back({&budget, {}, Time{}});
  }
  grants_.emplace(++serial_, std::move(grant));
  return serial_;
}

void Admission::postpone(std::uint64_t handle, Duration delay) {
  Grant& grant = grants_.at(handle);
  if (grant.granted == never || delay <= grant.delay) return;
  grant.delay = delay;
  for (auto& [budget, need, counted_at] : grant.shares) {
    const Time later = std::max(counted_at, grant.granted + delay);
    budget->move(need, std::exchange(counted_at, later), later);
  }
}

Duration Admission::usual_duration(const Client& client) {
  // The first attempts include the start of the workers, so they say nothing of what is usual.
  return client.attempts_seen > client.spec->concurrency ? client.quickest : Duration{};
}

// The quickest of a few may have been late too. Until there are many, each counts from its end.
Duration Admission::punctual_duration(const Client& client) {
  return client.attempts_seen >= 100 ? usual_duration(client) : Duration{};
}

// An attempt that is quicker than any before shows that those were later than they were counted.
void Admission::note_duration(Client& client, Duration duration) {
  const Duration assumed = punctual_duration(client);
  client.quickest = std::min(client.quickest, duration);
  if (duration >= assumed) return;
  std::map<const Budget*, Duration> shifts;
  for (const auto& limit : client.spec->limit) {
    for (auto& [name, budget] : budgets_under(limit, budgets_)) {
      const Duration shift = budget.recount(assumed, duration);
      if (shift == Duration{}) break;  // It would be the same for every key.
      shifts[&budget] = shift;
    }
  }
  if (shifts.empty()) return;
  for (auto& [handle, grant] : grants_) {
    for (Share& share : grant.shares) share.counted_at += shifts[share.budget];
  }
}

// A server sees a request some time after it was granted. An attempt that took longer than usual
// may have been that much late, so it is counted that much later, and the server's windows hold
// too.
void Admission::release(std::uint64_t handle, Time now) {
  const auto at = grants_.find(handle);
  if (at == grants_.end()) return;
  if (at->second.granted != never) note_duration(*at->second.client, now - at->second.granted);
  const auto node = grants_.extract(at);
  const auto& [client, granted, shares, delay] = node.mapped();
  client->changed = true;
  if (granted == never) {
    for (const Share& share : shares) share.budget->end(share.need, {}, {});
    return;
  }
  const Duration lateness = std::max(now - granted - punctual_duration(*client), delay);
  ++client->attempts_seen;
  for (const auto& [budget, need, counted_at] : shares) {
    budget->end(need, counted_at, std::min(granted + lateness, counted_at));
  }
}

void Admission::throttle(const std::string& route, std::string_view key, Time until, Time now) {
  const auto& limits = clients_.at(route).spec->limit;
  const auto per_key = [&](const std::string& limit) { return limits_.at(limit).per_key; };
  const bool by_key = std::any_of(limits.begin(), limits.end(), per_key);
  for (const auto& limit : limits) {
    if (per_key(limit) != by_key) continue;
    auto& [name, budget] = *budget_of(limit, key, now);
    budget.throttle(until);
    unsaved_.insert(name);
  }
}

void Admission::begin_turn(const std::string& route) {
  Client& client = clients_.at(route);
  client.waited_for = std::exchange(client.waits_for, {});
  client.key_waits_for.clear();
}

std::set<std::string> Admission::end_turn(const std::string& route) {
  Client& client = clients_.at(route);
  if (std::exchange(client.served, false)) client.last_served = ++serial_;
  const bool left_line = !client.waited_for.empty() && client.waited_for != client.waits_for;
  std::set<std::string> others;
  if (!std::exchange(client.changed, false) && !left_line) return others;
  for (const auto& [name, other] : clients_) {
    for (const auto& limit : client.spec->limit) {
      const bool is_next = other.waits_for == limit && !must_yield(other, limit);
      if (name != route && (is_next || other.key_waits_for == limit)) others.insert(name);
    }
  }
  return others;
}

std::set<std::string> Admission::leave(const std::string& route, Time now) {
  begin_turn(route);
  std::vector<std::uint64_t> held;
  for (const auto& [handle, grant] : grants_) {
    if (grant.client == &clients_.at(route)) held.push_back(handle);
  }
  for (const auto handle : held) release(handle, now);
  auto others = end_turn(route);
  clients_.erase(route);
  return others;
}

std::vector<Admission::Unsaved> Admission::take_unsaved(Time now) {
  std::vector<Unsaved> unsaved;
  for (const auto& name : std::exchange(unsaved_, {})) {
    const Budget& budget = budgets_.at(name);
    unsaved.push_back({name, budget.save(), budget.fresh_at()});
  }
  if (budgets_.size() >= sweep_at_size_) {
    std::set<const Budget*> in_use;
    for (const auto& [handle, grant] : grants_) {
      for (const Share& share : grant.shares) in_use.insert(share.budget);
    }
    std::erase_if(budgets_, [&](const auto& entry) {
      return entry.second.fresh_at() <= now && !in_use.contains(&entry.second);
    });
    sweep_at_size_ = budgets_.size() * 2 + 1024;
  }
  return unsaved;
}

std::set<std::string> Admission::routes() const {
  std::set<std::string> names;
  for (const auto& [name, client] : clients_) names.insert(name);
  return names;
}

bool Admission::has_grants(const std::string& route) const {
  return std::any_of(grants_.begin(), grants_.end(),
                     [&](const auto& grant) { return grant.second.client == &clients_.at(route); });
}

std::string Admission::blocker_of(const std::string& route) const {
  const auto at = clients_.find(route);
  if (at == clients_.end()) return {};
  return at->second.waits_for.empty() ? at->second.key_waits_for : at->second.waits_for;
}

std::uint32_t Admission::running_under(const std::string& limit) const {
  std::uint32_t running = 0;
  for (const auto& [name, budget] : budgets_under(limit, budgets_)) running += budget.running();
  return running;
}

}  // namespace spillway::core
