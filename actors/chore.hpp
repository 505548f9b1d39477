#pragma once

#include "actors/context.hpp"

namespace spillway::actors {

/// A short piece of work that an actor repeats: when it starts, when one of its topics is rung,
/// when it asks to, and after a store's error.
class Chore {
 public:
  virtual ~Chore() = default;

  /// Returns how long to wait before the next step, if it needs one without a ring.
  virtual std::optional<Duration> step() = 0;
  /// Runs once as the actor stops.
  virtual void finish() {}
};

struct ChoreSpec {
  std::string kind;
  std::vector<std::string> topics;
  std::function<std::unique_ptr<Chore>()> make;
  int stage = 0;
};

ChildSpec chore_actor(Context& context, ChoreSpec spec);

}  // namespace spillway::actors
