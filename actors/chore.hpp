#pragma once

#include "actors/context.hpp"

namespace spillway::actors {

/// A short piece of work that an actor repeats: when it starts, when one of its topics is rung,
/// when it asks to, and after a store's error.
class Chore {
 public:
  using Wait = std::optional<Duration>;

  virtual ~Chore() = default;

  /// Returns how long to wait before the next step, if it needs one without a ring.
  virtual Wait step() = 0;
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

template <class Kind, class... Arguments>
ChildSpec chore_of(Context& context, std::string kind, std::vector<std::string> topics, int stage,
                   Arguments... arguments) {
  const auto make = [&context, arguments...] {
    return std::make_unique<Kind>(context, arguments...);
  };
  return chore_actor(context, {std::move(kind), std::move(topics), make, stage});
}

}  // namespace spillway::actors
