#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/caf_types.hpp"
#include "core/slice.hpp"
#include "core/work.hpp"
#include "worker/worker.hpp"

// Every actor's interface, and every message. All of them also take Tick, Stop and Crash.
namespace spillway::actors {

/// A topic that the actor listens to has news.
struct Rung {};

enum class Directive : std::uint8_t {
  recall,     ///< Hand back what has not started.
  interrupt,  ///< And end what has.
  refresh,    ///< Use a new child for the next attempt.
};

/// An actor's thread has ended, with a failure if it was not asked to.
struct ThreadEnded {
  std::optional<worker::Failure> failure;
};

using WorkerActor = Interface<core::Assignment,  // Run these attempts.
                              Directive,         // From its route, or when the node's lease lapses.
                              ThreadEnded>;

using DrainActor = Interface<core::Demand,  // Answer with one slice, once there is something.
                             Rung>;         // The stream has grown.

/// A worker has started, or started again.
struct WorkerReady {
  std::uint32_t slot = 0;
  WorkerActor::Handle worker;
};

/// A drain has started, or started again, and knows of no demand.
struct DrainReady {
  DrainActor::Handle drain;
};

/// Take a turn: inputs are waiting, or a limit has room.
struct Turn {};

/// Whether a job's run is going, so that its items may start.
struct JobRunning {
  bool running = false;
};

/// What the store has told of the other nodes.
enum class FleetNews : std::uint8_t {
  mail,     ///< The route has some.
  no_lead,  ///< It may have none.
};

using RouteActor = Interface<core::Slice,   // From its drain.
                             core::Report,  // From a worker. A timeout or a death is a result.
                             WorkerReady, DrainReady, Turn, JobRunning, FleetNews,
                             Rung>;  // Its inbox has a command.

using FeederActor = Interface<Rung,  // A request has come, or the route has tried all that it has.
                              ThreadEnded>;

/// Repeats a short piece of work: see the chores in children.hpp.
using ChoreActor = Interface<Rung>;

struct Probe;

struct ChildSpec {
  std::string name;
  std::string kind;
  std::function<AnyActor(const std::shared_ptr<Probe>&)> spawn;
  /// Lower stages are stopped first, and a stage only once those before it have exited.
  int stage = 0;
  /// If it crashes, all its siblings are stopped, and start again after it.
  bool leads = false;
  std::string route;          ///< That it belongs to, if its supervisor does not say.
  std::uint64_t version = 0;  ///< A reload that changes it replaces the child.
};

/// One of a supervisor's children has exited.
struct ChildExited {
  std::string name;
};

/// These are the children now. Those that differ finish what they run before they are replaced.
struct Reconfigure {
  std::vector<ChildSpec> children;
};

using SupervisorActor = Interface<ChildExited, Reconfigure,
                                  Rung>;  // A reload may have mended a crash, so backoffs end now.

}  // namespace spillway::actors

SPILLWAY_MESSAGE(actors::Rung)
SPILLWAY_MESSAGE(actors::Directive)
SPILLWAY_MESSAGE(actors::ThreadEnded)
SPILLWAY_MESSAGE(actors::WorkerReady)
SPILLWAY_MESSAGE(actors::DrainReady)
SPILLWAY_MESSAGE(actors::Turn)
SPILLWAY_MESSAGE(actors::FleetNews)
SPILLWAY_MESSAGE(actors::JobRunning)
SPILLWAY_MESSAGE(actors::ChildExited)
SPILLWAY_MESSAGE(actors::Reconfigure)
SPILLWAY_MESSAGE(core::Assignment)
SPILLWAY_MESSAGE(core::Report)
SPILLWAY_MESSAGE(core::Demand)
SPILLWAY_MESSAGE(core::Slice)
