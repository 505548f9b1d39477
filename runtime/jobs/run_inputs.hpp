#pragma once

#include "jobs/job_commands.hpp"
#include "jobs/job_state.hpp"

namespace spillway::jobs {

/// Where a run gets its pins and its items. Calls throw RunFailed.
class RunInputs {
 public:
  virtual ~RunInputs() = default;

  /// Makes pins, and keeps them in the store, so that they last wherever the run goes on.
  virtual StoredPins pin(Time needed_until) = 0;
  /// Puts stored pins where the job's children read them, unless they are there.
  virtual void restore(const StoredPins& pins) = 0;
  virtual Page list(const std::string& after) = 0;
  virtual void end_run(const std::optional<StoredPins>& pins) = 0;
};

/// From the job's own commands.
class CommandInputs final : public RunInputs {
 public:
  struct Setup {
    store::Store& store;
    const Topology& topology;
    std::string job;
    process::Launcher& launcher;
    system::Log& log;
    const system::Wakeup& wakeup;
    std::stop_token stop;
  };

  CommandInputs(const Setup& setup, JobCommands::Attend attend);

  StoredPins pin(Time needed_until) override;
  void restore(const StoredPins& pins) override;
  Page list(const std::string& after) override { return commands_.list(after); }
  void end_run(const std::optional<StoredPins>& pins) override;

 private:
  void remove_label();

  store::Store& store_;
  std::filesystem::path folder_;
  std::filesystem::path label_;  ///< Says which pins the folder holds.
  process::KeeperSlot keeper_;
  JobCommands commands_;
};

}  // namespace spillway::jobs
