#pragma once

#include <string>

#include "spillway/topology.hpp"

namespace spillway::core {

/// How a route's events are queued behind one another.
enum class Laning : std::uint8_t {
  none,
  limited_keys,  ///< A lane per key, only so that a key at its limit holds up no other.
  ordered_keys,
  single,
};

/// A route's settings, with every default that depends on another setting worked out.
struct Policy {
  Policy(const Topology& topology, std::string route_name);

  /// Events with the same one run in order. Empty for an event that waits for no other.
  [[nodiscard]] std::string_view sequence_of(std::string_view key) const {
    return order == Order::strict ? "all" : order == Order::key ? key : "";
  }

  std::string name;
  RouteSpec spec;
  StreamSpec stream;
  Order order;
  Laning laning = Laning::none;
  Duration timeout;
  Duration max_age;
  std::uint32_t workers;
  /// Attempts that one worker has started at a time, and that one death takes with it.
  std::uint32_t attempts_per_worker;
};

/// The longest that one bad event can keep a worker, and what waits behind it.
struct WorstHold {
  Duration worker;   ///< At a stretch.
  Duration blocked;  ///< Until it is a dead letter.
};
WorstHold worst_hold(const Policy& policy);

}  // namespace spillway::core
