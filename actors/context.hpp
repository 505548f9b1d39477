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

}  // namespace spillway::actors
