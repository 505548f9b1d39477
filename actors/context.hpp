#pragma once

#include <map>
#include <memory>

#include "actors/board.hpp"
#include "actors/messages.hpp"
#include "core/blame.hpp"
#include "driver/shared_limits.hpp"
#include "spillway/runtime.hpp"

namespace spillway::actors {

using TopologyPointer = std::shared_ptr<const Topology>;

/// What the actors of one route share. It outlives their restarts.
struct RouteWiring {
  TopologyPointer topology;
  std::string name;
  std::uint64_t version = 0;
  std::shared_ptr<worker::Crew> crew;
  bool needs_relay = false;
  Address<RouteActor> route;
  /// The runtime's last crash, until the route has dealt with it.
  Guarded<core::CrashScene> crash;

  enum class Role : std::uint8_t { undecided, lead, helper };
  std::atomic<Role> role = Role::undecided;

  struct StartFailure {
    system::Instant since;
    system::Instant latest;
    std::string error;
  };
  /// Set while its workers cannot start.
  Guarded<std::optional<StartFailure>> start_failure;

  [[nodiscard]] const core::Policy& policy() const { return crew->policy; }
};
using Wiring = std::shared_ptr<RouteWiring>;

/// What every actor of one runtime may use. It outlives them all.
struct Context {
  const RuntimeOptions& options;
  store::Store& store;
  system::Log& log;
  Board& board;
  driver::SharedLimits& limits;
  caf::actor_system& system;
  Guarded<TopologyPointer>& topology;  ///< The newest. A route keeps the one that it began with.
  std::function<inspect::LiveStatus()> live_status;
  std::function<void()> reload;
  Guarded<std::vector<ChildSpec>> root_children;
  Address<SupervisorActor> root;
  /// For each stream that a follower or a feeder fills, a time when that had nothing left to add.
  Guarded<std::map<std::string, system::Instant>> caught_up;
  std::atomic<bool> has_lost_an_actor = false;  ///< So the actor system must not be destroyed.

  void note_caught_up(const std::string& stream, system::Instant time) {
    caught_up.with([&](auto& times) { times[stream] = time; });
    board.changed();
  }
};

// Topics within one process.
inline constexpr const char* reloaded_topic = "reloaded";
inline std::string turn_topic(const std::string& route) { return "turn." + route; }
inline std::string role_topic(const std::string& route) { return "role." + route; }
inline std::string outbox_topic(const std::string& route) { return "outbox." + route; }
inline std::string follow_topic(const std::string& stream) { return "follow." + stream; }

/// Reports a store that does not answer once, and not at every try, and says when it is back.
class StoreWait {
 public:
  StoreWait(Board& board, std::string route) : board_{board}, route_{std::move(route)} {}

  /// Returns how long to wait before the next try.
  Duration failed(const StoreError& error) {
    const auto [kind, wait, is_away] = store::setback_of(error);
    if (why_.empty()) since_ = system::wall_now();
    // A server that is away gives many reasons in turn, and the first says enough.
    const bool was_away = std::exchange(is_away_, is_away);
    if (std::exchange(why_, error.what()) != why_ && !(is_away && was_away)) {
      board_.notice(kind, route_, why_ + "; waiting");
    }
    return wait;
  }

  void succeeded() {
    if (why_.empty()) return;
    is_away_ = false;
    board_.notice("store_recovered", route_, "going on after: " + std::exchange(why_, {}));
  }

  [[nodiscard]] const std::string& why() const { return why_; }
  [[nodiscard]] Time since() const { return since_; }

 private:
  Board& board_;
  std::string route_;
  std::string why_;
  Time since_;
  bool is_away_ = false;
};

}  // namespace spillway::actors
