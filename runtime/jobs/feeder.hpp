#pragma once

#include <functional>

#include "core/policy.hpp"
#include "core/schedule.hpp"
#include "jobs/run_inputs.hpp"
#include "system/tell.hpp"

namespace spillway::jobs {

/// A job's schedule and runs. It lists items into the job's private stream, and an ordinary route
/// does the work. Every step is stored first, so another feeder can go on from any point.
class Feeder {
 public:
  struct Setup {
    store::Store& store;
    const Topology& topology;
    std::string job;
    std::function<std::unique_ptr<RunInputs>(JobCommands::Attend)> make_inputs;
    /// It must return early after a request, after `stop`, and when the route has tried all that it
    /// has.
    std::function<void(system::Instant until)> sleep;
    std::stop_token stop;
    bool follows_schedule = true;
    /// The route may start items only while this was last told true.
    std::function<void(bool)> set_running;
    system::Tell notice;
    /// Called once it has seen whether a run is due as it starts.
    std::function<void()> looked;
  };

  explicit Feeder(Setup setup);

  /// Returns when `stop` is requested.
  void run();

 private:
  system::Instant attend();
  void check_store();
  void take_tick();
  void take_requests();
  /// Starts a run, or queues or skips one if there is one.
  void trigger();
  void begin_run();
  void wait_until(const std::function<bool()>& done);

  void work_through_run();
  std::string feed_pages();
  /// Returns how many of its items the run had not seen.
  std::uint64_t add_page(const Page& page);
  [[nodiscard]] bool has_tried_all(bool with_retries);
  void end_run();
  void clear_items();
  /// Each write checks what it replaces, so a feeder that was frozen can undo nothing.
  void save();
  [[noreturn]] void give_way() const;

  Setup setup_;
  const JobSpec& spec_;
  core::Policy policy_;
  core::Schedule schedule_;
  store::StreamLog& items_;
  std::unique_ptr<RunInputs> inputs_;
  JobState state_;
  std::string saved_;
  Paging paging_;
  std::string bookmark_;
  Time next_slot_;
  system::Instant run_deadline_ = system::no_deadline;
};

}  // namespace spillway::jobs
