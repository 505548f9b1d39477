#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "core/policy.hpp"
#include "core/work.hpp"
#include "process/launcher.hpp"
#include "spillway/handler.hpp"
#include "system/clock.hpp"
#include "system/log.hpp"
#include "system/tell.hpp"
#include "worker/stuck_threads.hpp"

namespace spillway::worker {

/// How long a result may wait to be sent, and an attempt behind another before it is handed back.
inline constexpr Duration watch_interval = std::chrono::milliseconds{20};

/// What all the workers of one route share. It outlives them, and any thread that they abandon.
struct Crew {
  Crew(const Topology& topology, const std::string& route, process::Launcher::Settings launch)
      : policy{topology, route}, launcher{std::move(launch)} {
    if (!policy.spec.to.empty()) output_stream = topology.streams.at(policy.spec.to);
  }

  core::Policy policy;
  std::optional<StreamSpec> output_stream;
  process::Launcher launcher;
  Handler handler;
  BatchHandler batch_handler;
  std::shared_ptr<StuckThreads> stuck = std::make_shared<StuckThreads>();  ///< Outlives a reload.
  std::atomic<std::uint64_t> successes = 0;  ///< Of serve children, to compare them.
};

/// Why a worker ended by itself.
struct Failure {
  std::string error;
  bool never_started = false;
};

/// How a worker speaks. They are called on any thread, and never after the worker is destroyed.
struct Hooks {
  std::function<void(core::Report)> report;
  /// Comes once, after the last report.
  std::function<void(std::optional<Failure>)> ended;
  /// It has got an attempt to a child or a handler, and had an answer.
  std::function<void()> works;
  std::function<void(int pid)> child_changed;
  system::Tell notice;
  system::Log* log = nullptr;
};

/// What a worker is doing.
struct Activity {
  core::Offset offset = 0;
  std::string key;
  system::Instant since;
};

/// Turns attempts into results, on a thread of its own. Each kind of worker is one of these.
/// No call blocks for long. Destroying it ends its attempts, which cost their events nothing.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual void assign(core::Assignment assignment) = 0;
  /// Hands back what it has not started.
  virtual void recall() = 0;
  /// And ends what it has.
  virtual void interrupt() = 0;
  /// Lets go of a long-lived child once that is idle, so that the next attempt gets a new one.
  virtual void refresh() {}
  /// Interrupts, and then ends.
  virtual void close() = 0;

  /// Sends results that are waiting, and acts on an attempt that takes long. It must be called
  /// again at the time that it returns, and within `watch_interval` of each assignment.
  virtual std::optional<system::Instant> watch() = 0;

  [[nodiscard]] virtual std::optional<Activity> activity() const = 0;
};

std::unique_ptr<Worker> make_handler_worker(std::shared_ptr<Crew> crew, std::uint32_t slot,
                                            Hooks hooks);
std::unique_ptr<Worker> make_process_worker(std::shared_ptr<Crew> crew, std::uint32_t slot,
                                            Hooks hooks);

inline std::unique_ptr<Worker> make_worker(const std::shared_ptr<Crew>& crew, std::uint32_t slot,
                                           Hooks hooks) {
  const auto make = crew->policy.spec.handler.empty() ? make_process_worker : make_handler_worker;
  return make(crew, slot, std::move(hooks));
}

}  // namespace spillway::worker
