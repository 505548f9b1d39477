#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <span>

#include "system/fd.hpp"
#include "worker/worker.hpp"

namespace spillway::worker {

/// One attempt: one event, or a batch.
struct Work {
  std::shared_ptr<const core::Assignment> assignment;
  std::span<const core::Task> tasks;
  system::Instant started;
};

struct Verdict {
  std::shared_ptr<const core::Trouble> trouble;  ///< Null if it is done.
  core::EventBatch output;
};

/// Where a worker's thread picks up attempts and leaves results. Results go to the route in
/// batches, and attempts that wait behind a long one go back to it. Thread-safe.
class Desk {
 public:
  /// The policy must outlive it.
  Desk(const core::Policy& policy, std::uint32_t slot, Hooks hooks);

  // For the worker's owner.

  void push(core::Assignment assignment);
  void recall();
  /// Returns when to call it again.
  std::optional<system::Instant> watch(system::Instant now);
  [[nodiscard]] std::optional<Activity> activity() const;

  /// Takes the attempt in hand away from its thread, if it started by `started_by`. That thread's
  /// `take` and `finish` then do nothing; `before_release` runs before it can find that out.
  std::optional<Work> seize(system::Instant started_by,
                            const std::function<void(const Work&)>& before_release);

  // For its thread, which says in which `shift` it began. Each seizure begins a new one.

  [[nodiscard]] std::uint64_t shift() const;
  /// False if there is nothing to take; `wakeup` is signalled when there is.
  bool take(Work& work, std::uint64_t shift = 0);
  /// One verdict for all of the attempt's events, or one for each. False if it was seized.
  bool finish(const Work& work, std::span<const Verdict> verdicts, std::uint64_t shift = 0);
  /// Waits for `wakeup`, until the deadline at most.
  void idle(system::Instant deadline) const { wakeup_.wait(deadline); }
  /// The attempt never reached a child.
  void give_back(const Work& work);
  /// Sends the last report, and says that the worker has ended. No hook is called after it.
  void close(std::optional<Failure> failure);

  [[nodiscard]] const system::Wakeup& wakeup() const { return wakeup_; }
  [[nodiscard]] const Hooks& hooks() const { return hooks_; }

 private:
  void pop(Work& work);
  void hand_back(std::span<const core::Task> tasks);
  void hand_back_queue();
  void flush();
  bool must_skip(const Work& work);

  const core::Policy& policy_;
  const std::uint32_t slot_;
  const Hooks hooks_;
  system::Wakeup wakeup_;

  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const core::Assignment>> queue_;
  std::size_t next_task_ = 0;  ///< In the first assignment.
  std::size_t queued_tasks_ = 0;
  std::size_t active_ = 0;
  Work latest_;
  std::set<std::string, std::less<>> broken_lanes_;  ///< Within the latest's assignment.
  core::Report report_;
  system::Instant busy_since_;
  std::uint64_t shift_ = 0;
  bool thread_waits_ = true;
  bool told_stalled_ = false;
  bool has_worked_ = false;
  bool closed_ = false;
};

/// An attempt that began at `started`, and has just ended like this.
std::shared_ptr<core::Trouble> trouble_of(Ending ending, std::string error, system::Instant started,
                                          std::size_t suspects = 1);

}  // namespace spillway::worker
