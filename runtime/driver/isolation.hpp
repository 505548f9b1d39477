#pragma once

#include <mutex>

#include "store/store.hpp"

namespace spillway::driver {

/// The one place, over all routes and nodes, for an event that is suspected of crashing a runtime.
/// Two that ran at once could each hide behind the other for ever. Thread-safe.
class Isolation {
 public:
  explicit Isolation(store::Store& store) : store_{store} {}

  /// False if it is taken, or if the store does not answer. Other nodes wait `longest` at most.
  bool begin(const std::string& route, Duration longest) {
    const std::lock_guard lock{mutex_};
    if (route_.empty() && (!store_.fleet().is_shared() || take_from_other_nodes(longest)))
      route_ = route;
    return route_ == route;
  }

  void end(const std::string& route) {
    const std::lock_guard lock{mutex_};
    if (route_ != route) return;
    route_.clear();
    try {
      if (!held_.empty()) store_.swap_document({name, {}}, std::exchange(held_, {}));
    } catch (const StoreError&) {
      return;  // It runs out.
    }
  }

 private:
  struct Holder {
    std::uint64_t session = 0;
    Time until;

    friend auto members(Holder& h) { return std::tie(h.session, h.until); }
  };
  static constexpr const char* name = "isolation";

  bool take_from_other_nodes(Duration longest) {
    const store::Standing standing = store_.fleet().standing();
    const Time now = standing.on_store(system::steady_now());
    try {
      const auto stored = store_.document(name);
      const auto [session, until] = core::decode<Holder>(stored);
      if (until > now && session != standing.session && !standing.roster->has_ended(session))
        return false;
      held_ = core::encode(Holder{standing.session, now + longest});
      return store_.swap_document({name, held_}, stored);
    } catch (const StoreError&) {
      return false;
    }
  }

  store::Store& store_;
  std::mutex mutex_;
  std::string route_;
  std::string held_;
};

}  // namespace spillway::driver
