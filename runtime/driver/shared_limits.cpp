#include "driver/shared_limits.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "text/json_reader.hpp"

namespace spillway::driver {

class SharedLimits::RoutePermits final : public core::Permits {
 public:
  RoutePermits(SharedLimits& shared, const Topology& topology, std::string route)
      : shared_{shared},
        topology_{topology},
        route_{std::move(route)},
        limits_{topology.routes.at(route_).limit},
        costs_(limits_.size(), 1) {
    if (!limits_.empty()) locked([&](auto& all) { all.join(topology, route_); });
  }

  ~RoutePermits() override {
    end_isolation();
    if (!limits_.empty()) wake(locked([&](auto& all) { return all.leave(route_, shared_.now()); }));
  }

  void begin_turn() override {
    if (!limits_.empty()) locked([&](auto& all) { all.begin_turn(route_); });
  }

  void end_turn() override {
    if (limits_.empty()) return;
    wake(locked([&](auto& all) { return all.end_turn(route_); }));
    shared_.save();
    if (unreadable_) std::rethrow_exception(std::exchange(unreadable_, nullptr));
  }

  core::Permit acquire(std::string_view key, std::string_view data, bool opens_attempt) override {
    if (limits_.empty()) return {};
    for (std::size_t i = 0; i < limits_.size(); ++i) {
      const std::string& pointer = topology_.limits.at(limits_[i]).cost;
      if (pointer.empty()) continue;
      const auto text = json_.load(data) ? "" : json_.field(pointer).value_or("");
      const auto [end, error] = std::from_chars(text.begin(), text.end(), costs_[i]);
      if (error != std::errc{} || end != text.end() || !std::isfinite(costs_[i]) || costs_[i] < 0) {
        return {.verdict = core::Permit::Verdict::impossible,
                .why = fmt::format("limit {} needs its cost at {}, as a number from 0 up",
                                   limits_[i], pointer)};
      }
    }
    try {
      return locked([&](auto& all) {
        return all.acquire(route_, key, costs_, opens_attempt, shared_.now());
      });
    } catch (const StoreError&) {
      unreadable_ = std::current_exception();  // The core cannot be left half way through a turn.
      return {.verdict = core::Permit::Verdict::route_waits, .wait = Duration::zero()};
    }
  }

  void release(std::uint64_t handle) override {
    locked([&](auto& all) { all.release(handle, shared_.now()); });
  }

  bool throttle(std::string_view key, Duration wait) override {
    if (limits_.empty()) return false;
    try {
      locked([&](auto& all) { all.throttle(route_, key, shared_.now() + wait, shared_.now()); });
      return true;
    } catch (const StoreError&) {
      unreadable_ = std::current_exception();
      return false;
    }
  }

  bool begin_isolation() override {
    const std::lock_guard lock{shared_.mutex_};
    if (shared_.isolating_ == nullptr) shared_.isolating_ = this;
    return shared_.isolating_ == this;
  }

  void end_isolation() override {
    const std::lock_guard lock{shared_.mutex_};
    if (shared_.isolating_ == this) shared_.isolating_ = nullptr;
  }

 private:
  template <class Use>
  std::invoke_result_t<Use, core::Admission&> locked(Use use) {
    const std::lock_guard lock{shared_.mutex_};
    return use(shared_.admission_);
  }

  void wake(const std::set<std::string>& routes) const {
    for (const auto& route : routes) shared_.wake_(route);
  }

  SharedLimits& shared_;
  const Topology& topology_;
  std::string route_;
  const std::vector<std::string>& limits_;
  std::vector<double> costs_;
  text::JsonReader json_;
  std::exception_ptr unreadable_;
};

SharedLimits::SharedLimits(store::Store& store, std::function<void(const std::string&)> wake)
    : store_{store}, wake_{std::move(wake)}, admission_{[&store](const std::string& name) {
        return store.document(name);
      }} {}

std::unique_ptr<core::Permits> SharedLimits::permits_for(const Topology& topology,
                                                         const std::string& route) {
  return std::make_unique<RoutePermits>(*this, topology, route);
}

void SharedLimits::save() {
  const std::lock_guard saving{saving_};
  {
    const std::lock_guard lock{mutex_};
    for (auto& [name, body, fresh_at] : admission_.take_unsaved(now())) {
      unsaved_.push_back({std::move(name), std::move(body), fresh_at});
    }
  }
  if (unsaved_.empty()) return;
  store_.put_documents(unsaved_, false);
  unsaved_.clear();
}

std::string SharedLimits::blocker_of(const std::string& route) {
  const std::lock_guard lock{mutex_};
  return admission_.blocker_of(route);
}

std::uint32_t SharedLimits::running_under(const std::string& limit) {
  const std::lock_guard lock{mutex_};
  return admission_.running_under(limit);
}

}  // namespace spillway::driver
