#pragma once

#include <functional>

#include "core/event_batch.hpp"
#include "process/child.hpp"
#include "system/log.hpp"

namespace spillway::jobs {

/// A pin or a list went wrong, so the run must end without using what it printed.
class RunFailed : public Error {
 public:
  using Error::Error;
};

struct Page {
  core::EventBatch items;  ///< Each has its own text as its id.
  std::size_t count = 0;
  std::string last;
};

/// Where a job's pins are kept during a run.
std::filesystem::path pins_folder(const Topology& topology, const std::string& job);

/// Runs a job's `pins` and `list`, for a real run or a dry one.
class JobCommands {
 public:
  /// Called while a command runs, with `wakeup` cleared. It may throw to end the command, and
  /// returns when to be called again at the latest.
  using Attend = std::function<system::Instant()>;

  JobCommands(const Topology& topology, std::string job, process::KeeperSlot& keeper,
              system::Log& log, const system::Wakeup& wakeup, Attend attend);

  /// Fills `folder` anew, durably. Throws RunFailed.
  void pin(const std::filesystem::path& folder);
  /// Throws RunFailed.
  Page list(const std::string& after);

 private:
  void run(const std::string& what, const Command& command, std::vector<std::string> environment,
           const process::Child::Sink& out);

  std::string name_;
  const JobSpec& job_;
  const StreamSpec& items_;
  process::KeeperSlot& keeper_;
  system::Log& log_;
  const system::Wakeup& wakeup_;
  Attend attend_;
};

}  // namespace spillway::jobs
