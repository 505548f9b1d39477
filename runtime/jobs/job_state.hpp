#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/codec.hpp"
#include "spillway/stats.hpp"
#include "store/store.hpp"

namespace spillway {

inline auto members(JobRun& r) {
  return std::tie(r.number, r.outcome, r.error, r.started, r.deadline, r.ended, r.pages, r.items,
                  r.done, r.dead);
}

namespace jobs {

/// How far the current run has listed. It moves in the same commit as the items.
struct Paging {
  std::uint64_t run = 0;
  std::uint64_t pages = 0;
  std::uint64_t items = 0;
  std::string after;
};
inline auto members(Paging& p) { return std::tie(p.run, p.pages, p.items, p.after); }
inline constexpr const char* paging_source = "job";

/// Which run a request by hand was given.
struct Answer {
  std::uint64_t request = 0;
  std::uint64_t run = 0;
  bool was_running = false;
};
inline auto members(Answer& a) { return std::tie(a.request, a.run, a.was_running); }

/// A run's pins in the store, from which a node that takes the run over gets them.
struct StoredPins {
  struct File {
    std::string name;
    std::uint64_t parts = 0;
  };

  std::uint64_t id = 0;
  std::vector<File> files;
};
inline auto members(StoredPins::File& f) { return std::tie(f.name, f.parts); }
inline auto members(StoredPins& p) { return std::tie(p.id, p.files); }

struct JobState {
  std::optional<Time> last_slot;
  std::uint64_t runs = 0;  ///< That have ended.
  std::uint64_t skipped_runs = 0;
  bool queued = false;
  std::optional<JobRun> current;  ///< With an outcome, it only has to be cleared up.
  std::optional<StoredPins> pins;
  std::uint64_t done_before = 0;
  std::uint64_t demoted_before = 0;
  std::vector<JobRun> history;  ///< Newest last.
  std::vector<Answer> answers;
};
inline auto members(JobState& s) {
  return std::tie(s.last_slot, s.runs, s.skipped_runs, s.queued, s.current, s.pins, s.done_before,
                  s.demoted_before, s.history, s.answers);
}

/// How a runtime that runs one job alone says so when it registers.
inline constexpr std::string_view only_job_words = ", only for job ";
inline std::string only_job_remark(const std::string& job) {
  return job.empty() ? job : std::string{only_job_words} + job;
}

JobState load_job(store::Store& store, const std::string& job);
inline std::string job_document(const std::string& job) { return "job/" + job; }

/// The current run with its counts as they are now.
JobRun current_run(store::Store& store, const std::string& job, const JobState& state);

/// Asks the job's feeder for a run, and waits for its end. Nothing if `stop` came first.
/// Throws Error if there is no runtime to answer.
std::optional<JobRun> request_run(store::Store& store, const std::string& job,
                                  const std::function<void(const JobRun&, bool joined)>& watch,
                                  const std::stop_token& stop);

}  // namespace jobs
}  // namespace spillway
