#include "driver/shared_limits.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/policy.hpp"
#include "system/host.hpp"
#include "text/json_reader.hpp"
#include "text/units.hpp"

namespace spillway::driver {

/// The budgets, for as long as this node leads the routes that have limits.
struct SharedLimits::Term {
  core::Admission admission;
  store::Standing at_start;
  /// Routes whose attempts may be running on other nodes, and are not counted yet.
  std::set<std::string> awaited;
  system::Instant await_until;
  std::vector<store::Document> unsaved;
  bool is_over = false;
  std::optional<store::Document> guard;  ///< Keeps a lead that was replaced from saving.

  void await(const std::string& route) {
    awaited.insert(route);
    await_until = system::steady_now() + std::chrono::seconds{30};
  }

  [[nodiscard]] Time now() const { return at_start.on_store(system::steady_now()); }
};

class SharedLimits::RoutePermits final : public core::Permits {
 public:
  RoutePermits(SharedLimits& shared, const Topology& topology, std::string route)
      : shared_{shared},
        topology_{topology},
        route_{std::move(route)},
        limits_{topology.routes.at(route_).limit},
        costs_(limits_.size(), 1) {
    if (limits_.empty()) return;
    for (const auto& limit : limits_) {
      if (const auto per = topology_.limits.at(limit).per)
        shortest_ = std::min(shortest_.value_or(*per), *per);
    }
    term_ = shared.term_for(topology);
    locked([&](auto& all) { all.join(topology, route_); });
  }

  ~RoutePermits() override {
    end_isolation();
    if (limits_.empty()) return;
    wake(locked([&](auto& all) {
      // Its attempts on other nodes go on, and its next life will count them again.
      if (shared_.store_.fleet().is_shared() && all.has_grants(route_)) term_->await(route_);
      return all.leave(route_, now());
    }));
  }

  void begin_loading() override {
    for (const auto handle : std::exchange(inherited_, {})) release(handle);
  }

  void begin_turn() override {
    if (limits_.empty()) return;
    locked([&](auto& all) {
      turn_began_ = system::steady_now();
      term_->awaited.erase(route_);
      all.begin_turn(route_);
    });
  }

  void end_turn() override {
    if (limits_.empty()) return;
    wake(locked([&](auto& all) { return all.end_turn(route_); }));
    shared_.save(*term_);
    if (unreadable_) std::rethrow_exception(std::exchange(unreadable_, nullptr));
  }

  core::Permit acquire(std::string_view key, std::string_view data, bool opens_attempt) override {
    if (limits_.empty()) return {};
    for (std::size_t i = 0; i < limits_.size(); ++i) {
      const std::string& pointer = topology_.limits.at(limits_[i]).cost;
      if (pointer.empty()) continue;
      const auto cost = json_.load(data) ? "" : json_.field(pointer).value_or("");
      costs_[i] = text::parse_number<double>(cost).value_or(-1);
      if (!std::isfinite(costs_[i]) || costs_[i] < 0) {
        return {.verdict = core::Permit::Verdict::impossible,
                .why = fmt::format("limit {} needs its cost at {}, as a number from 0 up",
                                   limits_[i], pointer)};
      }
    }
    try {
      return locked([&](auto& all) {
        if (!term_->awaited.empty() && system::steady_now() < term_->await_until) {
          return core::Permit{.verdict = core::Permit::Verdict::route_waits,
                              .wait = std::chrono::milliseconds{10}};
        }
        return all.acquire(route_, key, costs_, opens_attempt, now());
      });
    } catch (const StoreError&) {
      unreadable_ = std::current_exception();  // The core cannot be left half way through a turn.
      return {.verdict = core::Permit::Verdict::route_waits, .wait = Duration::zero()};
    }
  }

  std::uint64_t inherit(std::string_view key) override {
    if (limits_.empty()) return 0;
    return inherited_.emplace_back(
        locked([&](auto& all) { return all.inherit(route_, key, now()); }));
  }

  void postpone(std::uint64_t handle, Duration delay) override {
    locked([&](auto& all) { all.postpone(handle, delay); });
  }

  void release(std::uint64_t handle) override {
    locked([&](auto& all) { all.release(handle, now()); });
  }

  bool throttle(std::string_view key, Duration wait) override {
    if (limits_.empty()) return false;
    try {
      locked([&](auto& all) { all.throttle(route_, key, now() + wait, now()); });
      return true;
    } catch (const StoreError&) {
      unreadable_ = std::current_exception();
      return false;
    }
  }

  bool begin_isolation() override { return shared_.isolation_.begin(route_, longest_hold_); }

  void end_isolation() override { shared_.isolation_.end(route_); }

  std::optional<core::Validity> validity() override {
    if (!shortest_) return std::nullopt;
    const Time granted = shared_.store_.fleet().standing().on_store(turn_began_);
    return core::Validity{granted, granted + core::Budget::longest_wait_to_start(*shortest_),
                          granted + std::max<Duration>(core::Budget::margin(*shortest_),
                                                       std::chrono::milliseconds{2})};
  }

  void disown() override {
    if (limits_.empty()) return;
    wake(locked([&](auto& all) {
      term_->is_over = true;
      return all.routes();
    }));
  }

  bool is_disowned() override {
    return !limits_.empty() && locked([&](auto&) { return term_->is_over; });
  }

 private:
  [[nodiscard]] Time now() const { return term_->now(); }

  template <class Use>
  std::invoke_result_t<Use, core::Admission&> locked(Use use) {
    const std::lock_guard lock{shared_.mutex_};
    return use(term_->admission);
  }

  void wake(const std::set<std::string>& routes) const {
    for (const auto& route : routes) shared_.wake_(route);
  }

  SharedLimits& shared_;
  const Topology& topology_;
  std::string route_;
  const std::vector<std::string>& limits_;
  const Duration longest_hold_ = core::worst_hold({topology_, route_}).worker;
  std::optional<Duration> shortest_;  ///< Of the rates' windows.
  std::shared_ptr<Term> term_;
  std::vector<std::uint64_t> inherited_;
  system::Instant turn_began_;
  std::vector<double> costs_;
  text::JsonReader json_;
  std::exception_ptr unreadable_;
};

SharedLimits::SharedLimits(store::Store& store, std::function<void(const std::string&)> wake)
    : store_{store}, wake_{std::move(wake)} {}

std::shared_ptr<SharedLimits::Term> SharedLimits::term_for(const Topology& topology) {
  const std::lock_guard lock{mutex_};
  if (auto term = term_.lock(); term && !term->is_over) return term;
  auto term = std::make_shared<Term>(
      Term{.admission = core::Admission{[this](auto& name) { return store_.document(name); }},
           .at_start = store_.fleet().standing()});
  if (store_.fleet().is_shared()) {
    term->guard = {"limits", std::to_string(system::random_id())};
    store_.put_documents({&*term->guard, 1}, true);
    for (const auto& [name, progress] : store_.routes()) {
      const auto spec = topology.routes.find(name);
      const bool has_limits = spec != topology.routes.end() && !spec->second.limit.empty();
      if (has_limits && progress.in_flight > 0) term->await(name);
    }
  }
  term_ = term;
  return term;
}

std::unique_ptr<core::Permits> SharedLimits::permits_for(const Topology& topology,
                                                         const std::string& route) {
  return std::make_unique<RoutePermits>(*this, topology, route);
}

void SharedLimits::save(Term& term) {
  const std::lock_guard saving{saving_};
  {
    const std::lock_guard lock{mutex_};
    for (auto& [name, body, fresh_at] : term.admission.take_unsaved(term.now())) {
      term.unsaved.push_back({std::move(name), std::move(body), fresh_at});
    }
  }
  if (term.unsaved.empty()) return;
  if (!store_.put_documents(term.unsaved, false, term.guard ? &*term.guard : nullptr)) {
    throw store::OwnershipLost{"another node keeps the limits"};
  }
  term.unsaved.clear();
}

std::string SharedLimits::blocker_of(const std::string& route) {
  const std::lock_guard lock{mutex_};
  const auto term = term_.lock();
  return term ? term->admission.blocker_of(route) : "";
}

std::uint32_t SharedLimits::running_under(const std::string& limit) {
  const std::lock_guard lock{mutex_};
  const auto term = term_.lock();
  return term ? term->admission.running_under(limit) : 0;
}

}  // namespace spillway::driver
