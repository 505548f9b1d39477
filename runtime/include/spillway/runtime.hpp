#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "spillway/error.hpp"
#include "spillway/handler.hpp"
#include "spillway/stats.hpp"
#include "spillway/topology.hpp"

// The CMake target spillway::spillway defines this as the place of the spillway-keeper program.
#ifndef SPILLWAY_KEEPER_PATH
#define SPILLWAY_KEEPER_PATH ""
#endif

namespace spillway {

struct RuntimeOptions {
  /// Gets whole log lines on a thread of its own, in place of standard error. If it blocks, lines
  /// are dropped and counted, and nothing else waits. A call that is stuck for half a second when
  /// the runtime is destroyed outlives it.
  std::function<void(std::string_view lines)> log;
  bool log_as_json = false;
  /// Gets each notice, one at a time, on one of the runtime's threads. It must return soon, and
  /// must not stop or destroy the runtime.
  std::function<void(const Notice&)> on_notice;
  /// The helper that exec and serve workers need, unless there is one beside the running program.
  std::filesystem::path keeper = SPILLWAY_KEEPER_PATH;
  /// Gives the topology for `spillway reload`, on one of the runtime's threads. Without it, that
  /// command is refused.
  std::function<Topology()> load_topology;
  /// The host answers on the topology's `http` address, as `spillway run` does. The library does
  /// not.
  bool serves_http = false;
  /// Runs this job alone, and only when `run_job` asks.
  std::string only_job;
};

struct PublishOptions {
  std::string key;  ///< In place of the stream's `key` field.
  std::string id;   ///< In place of the stream's `id` field. Only for a single event.
  Duration delay{};
  /// How long to wait for the stream's lock before StoreBusy is thrown.
  Duration deadline = std::chrono::seconds{30};
};

struct Published {
  std::uint64_t first = 0;  ///< The offset of the first one stored; 0 if they are delayed.
  std::uint64_t stored = 0;
  std::uint64_t duplicates = 0;
};

struct Idle {
  enum class Status : std::uint8_t {
    idle,
    timed_out,
    stopped,
    cannot_start,  ///< A route's worker keeps failing to start.
    damaged,       ///< Nothing is left but streams that cannot be read.
    outage,        ///< A route's outage has outlasted its `max_age`.
  };

  Status status = Status::idle;
  std::string why;  ///< What is left to do.

  explicit operator bool() const { return status == Status::idle; }
};

struct StuckThread {
  std::string route;
  std::string event;
};

struct StopReport {
  /// Handlers that were asked to stop and still run. They keep their own copy of the handler, but
  /// whatever it refers to must outlive them.
  std::vector<StuckThread> stuck;
};

/// Runs a topology inside this process.
///
/// Register the handlers, then `start`. From then on every member may be called from any thread,
/// handlers included, except that a handler must not wait for itself with `wait_idle` or `stop`.
/// Failures throw spillway::Error. A runtime installs no signal handler, reaps none of the host's
/// children and never exits the process. Runtimes with different data share nothing.
class Runtime {
 public:
  /// Throws TopologyError. Touches no file.
  explicit Runtime(Topology topology, RuntimeOptions options = {});
  /// Stops, with the topology's `shutdown_grace`.
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  /// For the routes that say `handler: NAME`. Call before `start`.
  void handle(const std::string& name, Handler handler);
  void handle_batch(const std::string& name, BatchHandler handler);

  /// Throws if a handler is missing, if another runtime has the data, or if the data is from a
  /// newer version. Waits for a locked store for up to 30 seconds, or until `stop`. A runtime
  /// starts once.
  void start(const std::stop_token& stop = {});

  /// Returns once the events are synced to disk. All are stored or none. The runtime need not run.
  Published publish(const std::string& stream, std::string_view event,
                    const PublishOptions& options = {});
  Published publish(const std::string& stream, std::span<const std::string> events,
                    const PublishOptions& options = {});

  /// Waits until followed files are read to their end, and no retry, delayed event, output or run
  /// of a job is left. Paused routes and pull routes do not count.
  Idle wait_idle(std::optional<Duration> timeout = std::nullopt, const std::stop_token& stop = {});

  /// Takes no new work, commits the results that arrive within `grace`, and interrupts the rest at
  /// no cost to their events. A later call, from another thread, may shorten the grace.
  StopReport stop(std::optional<Duration> grace = std::nullopt);

  /// Changes the topology of a running runtime. If it is invalid, or differs in `data`, `database`,
  /// `lease`, `node`, `http` or a token, this throws and the old one stays. A route that has
  /// changed finishes its running attempts and then starts anew; the others are not touched. Of
  /// several calls, the last wins.
  void reload(Topology topology);
  /// The same, with what RuntimeOptions::load_topology gives.
  void reload();

  /// Whether it is running, and its root supervisor answers a message in time.
  [[nodiscard]] bool is_responsive(Duration within = std::chrono::seconds{2}) const;

  /// Starts a run, or joins the one that is going, and waits for its end. Nothing if `stop` is
  /// first.
  std::optional<JobRun> run_job(const std::string& job, const std::stop_token& stop = {});

  // These work whether or not the runtime runs.

  /// The newest, with defaults worked out, and with each job also as a route on a stream `@JOB`.
  [[nodiscard]] std::shared_ptr<const Topology> topology() const;
  [[nodiscard]] Stats stats() const;
  /// What `wait_idle` would still wait for, in words. Empty if there is nothing.
  [[nodiscard]] std::string work_left() const;
  /// Of one route, or of all routes and streams if `route` is empty.
  [[nodiscard]] std::vector<DeadLetter> dead_letters(const std::string& route = {},
                                                     const DeadFilter& filter = {},
                                                     std::size_t most = 1000) const;
  /// Each returns how many dead letters it took. To drop unreadable lines, name their stream.
  std::uint64_t retry_dead(const std::string& route, const DeadFilter& filter = {});
  std::uint64_t drop_dead(const std::string& route, const DeadFilter& filter = {});
  void pause(const std::string& route);
  void resume(const std::string& route);

  /// Writes a line of the host's own to the runtime's log. It never blocks.
  void log(const std::string& kind, const std::string& message);

  class Internals;
  /// For spillway/testing.hpp.
  [[nodiscard]] Internals& internals() const { return *internals_; }

 private:
  std::unique_ptr<Internals> internals_;
};

}  // namespace spillway
