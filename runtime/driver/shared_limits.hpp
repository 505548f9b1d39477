#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "core/admission.hpp"
#include "driver/isolation.hpp"

namespace spillway::driver {

/// What the routes that one runtime leads share: their limits, and the place for one suspect of a
/// crash. What is spent of a rate is stored before it is used, so limits hold across restarts and
/// when another node takes the lead. Thread-safe.
class SharedLimits {
 public:
  /// `wake` asks a route to take a turn.
  SharedLimits(store::Store& store, std::function<void(const std::string& route)> wake);

  /// Gives back all that the route holds when it is destroyed. The topology must outlive it.
  std::unique_ptr<core::Permits> permits_for(const Topology& topology, const std::string& route);

  [[nodiscard]] std::string blocker_of(const std::string& route);
  [[nodiscard]] std::uint32_t running_under(const std::string& limit);

 private:
  class RoutePermits;
  struct Term;

  std::shared_ptr<Term> term_for(const Topology& topology);
  void save(Term& term);

  store::Store& store_;
  std::function<void(const std::string&)> wake_;

  std::mutex mutex_;
  std::weak_ptr<Term> term_;
  Isolation isolation_{store_};
  std::mutex saving_;  ///< Keeps an older state of a budget from overwriting a newer.
};

}  // namespace spillway::driver
