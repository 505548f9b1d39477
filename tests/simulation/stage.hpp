#pragma once

#include "simulation/referee.hpp"

namespace spillway::simulation {

/// What everything in one simulation shares.
struct Stage {
  explicit Stage(std::uint64_t seed) : world{seed} {}

  /// Makes a link fail while the store is down or `is_cut`, and now and then by chance.
  void make_unreliable(Link& link, std::function<bool()> is_cut) {
    link.before = [this, is_cut = std::move(is_cut)] {
      if (world.now() < store_down_until || is_cut() || is_unlucky())
        throw store::Unreachable{"down"};
    };
    link.after_write = [this] {
      if (scenario.is_shared && is_unlucky()) throw store::Unanswered{"no answer"};
    };
  }

  bool is_unlucky() { return has_faults && world.one_in(glitch_rarity); }
  /// How long a message between two threads or processes takes.
  Duration hop() { return is_unlucky() ? world.up_to(300ms) : world.up_to(200us); }

  World world;
  const Scenario scenario{world};
  MemoryData data;
  Referee referee{world, scenario, data};
  const std::uint64_t glitch_rarity = world.pick({30, 300, 100'000});
  bool has_faults = false;
  Instant store_down_until;
  Instant downstream_down_until;
};

}  // namespace spillway::simulation
