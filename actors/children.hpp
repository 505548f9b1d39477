#pragma once

#include "actors/context.hpp"

// The actors that supervisors can be given. Each is in the file of its name.
namespace spillway::actors {

ChildSpec route_actor(Context& context, const Wiring& wiring);
ChildSpec drain_actor(Context& context, const Wiring& wiring);
ChildSpec worker_actor(Context& context, const Wiring& wiring, std::uint32_t slot);
ChildSpec feeder_actor(Context& context, const Wiring& wiring);

// route_chores.cpp

/// Moves a route's outbox into streams.
ChildSpec relay_actor(Context& context, const std::string& route);
/// Stands in for the route actor of a pull route: demotes what has lapsed for the last time.
ChildSpec pull_actor(Context& context, const Wiring& wiring);

// stream_chores.cpp

ChildSpec follower_actor(Context& context, const TopologyPointer& topology,
                         const std::string& stream);
/// Releases a stream's delayed events, and applies its retention.
ChildSpec steward_actor(Context& context, const TopologyPointer& topology,
                        const std::string& stream);

// runtime_chores.cpp

/// Turns rings from other processes into messages, and polls for those that were lost.
ChildSpec watcher_actor(Context& context);
/// Answers `spillway reload`.
ChildSpec reloader_actor(Context& context);
/// Stores notices, and gives them to the host.
ChildSpec clerk_actor(Context& context);

}  // namespace spillway::actors
