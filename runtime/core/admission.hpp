#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/budget.hpp"
#include "core/permits.hpp"

namespace spillway::core {

/// Decides which route's attempt may start under the limits that routes share.
///
/// A route that is refused waits in line: the highest priority first, and among equals the one
/// that was served longest ago.
class Admission {
 public:
  /// Gives what was saved under a budget's name.
  using Load = std::function<std::string(const std::string& name)>;

  explicit Admission(Load load) : load_{std::move(load)} {}

  /// A route starts. Its limits are now as this topology says.
  void join(const Topology& topology, const std::string& route);

  /// `costs` has one cost for each of the route's limits, in the order that it names them.
  Permit acquire(const std::string& route, std::string_view key, const std::vector<double>& costs,
                 bool opens_attempt, Time now);
  /// Counts an attempt that is running already, and whose rate was paid for.
  std::uint64_t inherit(const std::string& route, std::string_view key, Time now);
  void postpone(std::uint64_t handle, Duration delay);
  void release(std::uint64_t handle, Time now);
  void throttle(const std::string& route, std::string_view key, Time until, Time now);

  void begin_turn(const std::string& route);
  /// Returns the other routes that should now try again.
  std::set<std::string> end_turn(const std::string& route);
  /// The route has stopped. Releases all that it holds.
  std::set<std::string> leave(const std::string& route, Time now);

  struct Unsaved {
    std::string name;
    std::string body;
    Time fresh_at;
  };
  /// The budgets that have changed since the last call.
  std::vector<Unsaved> take_unsaved(Time now);

  [[nodiscard]] std::set<std::string> routes() const;
  [[nodiscard]] bool has_grants(const std::string& route) const;
  /// The limit that a route was last refused by, if it still waits for it.
  [[nodiscard]] std::string blocker_of(const std::string& route) const;
  [[nodiscard]] std::uint32_t running_under(const std::string& limit) const;

 private:
  struct Client {
    const RouteSpec* spec = nullptr;  ///< Valid until it leaves.
    std::uint64_t joined = 0;
    std::string waits_for;
    std::string waited_for;  ///< Before this turn.
    std::string key_waits_for;
    bool changed = false;  ///< It took or gave back something in this turn.
    bool served = false;
    std::uint64_t last_served = 0;
    Duration quickest = Duration::max();
    std::uint64_t attempts_seen = 0;
  };
  struct Share {
    Budget* budget;
    Budget::Need need;
    Time counted_at;
  };
  struct Grant {
    Client* client;
    Time granted;  ///< `never` if it was inherited.
    std::vector<Share> shares;
    Duration delay{};
  };
  using Budgets = std::map<std::string, Budget>;

  Budgets::iterator budget_of(const std::string& limit, std::string_view key, Time now);
  [[nodiscard]] bool must_yield(const Client& client, const std::string& limit) const;
  static Duration usual_duration(const Client& client);
  /// The length of an attempt that reached its server on time.
  static Duration punctual_duration(const Client& client);
  void note_duration(Client& client, Duration duration);

  std::map<std::string, LimitSpec> limits_;
  Load load_;
  std::map<std::string, Client> clients_;
  Budgets budgets_;
  std::set<std::string> unsaved_;
  std::unordered_map<std::uint64_t, Grant> grants_;
  std::uint64_t serial_ = 0;
  std::size_t sweep_at_size_ = 1024;
};

}  // namespace spillway::core
