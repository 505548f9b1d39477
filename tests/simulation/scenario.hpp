#pragma once

#include "simulation/world.hpp"
#include "spillway/topology.hpp"

namespace spillway::simulation {

/// What an event does to whoever works on it.
struct Fate {
  enum class Kind : std::uint8_t {
    fine,
    fails,
    hangs,
    rejected,
    kills_worker,
    kills_node,
    snoozes,
    throttles
  };
  static constexpr int always = 1'000'000;

  Kind kind = Kind::fine;
  int times = 0;  ///< That it misbehaves on each route before it succeeds.
  Duration takes{};
  std::string key;
  bool is_wanted = true;  ///< By a route with `match`.
};

/// A random topology, and the kinds of trouble that it meets.
struct Scenario {
  explicit Scenario(World& world);

  Fate draw_fate(World& world, std::uint64_t keys) const;
  /// The same routes, with other numbers of workers and sizes of batches.
  [[nodiscard]] std::shared_ptr<const Topology> reloaded(World& world,
                                                         const std::string& node) const;

  std::string yaml;
  Topology topology;
  bool is_shared = false;
  std::size_t nodes = 1;
  /// Only events misbehave, so every bound on time must hold.
  bool is_calm = false;
  bool has_outages = false;
  bool steps_clocks = false;
  bool revives = false;
  bool has_cap = false;
  Duration usual_time{};
};

}  // namespace spillway::simulation
