#pragma once

#include <deque>

#include "driver/route_driver.hpp"
#include "driver/shared_limits.hpp"

namespace spillway::driver {

/// One node's part in a route. It speaks for the node's workers, and leads the route whenever it
/// can. The lead alone runs the core; the others hear from it by mail. When the lead changes,
/// attempts go on undisturbed.
class Station {
 public:
  struct Setup {
    store::Store& store;
    const Topology& topology;
    std::string route;
    SharedLimits& limits;
    core::CrashScene crash;    ///< Of the runtime's last crash, over all its routes.
    std::uint64_t number = 0;  ///< Higher than that of any earlier station in this process.
    std::uint64_t seed = 0;
  };

  explicit Station(Setup setup);

  // Inputs wait for the next turn.
  void open_slot(std::uint32_t slot);
  void report(core::Report report);
  void offer(core::Slice slice);
  void check_inbox();
  void check_mail() { has_mail_ = true; }
  /// The route may have no lead.
  void check_lead() { doubts_lead_ = true; }
  /// It takes no more work.
  void retire();
  /// Its workers hold nothing more. What is still on its way to them goes back.
  void close();

  /// If this throws StoreError, nothing is lost, and the next turn goes on where it stopped.
  /// Throws Error once the node's session has ended; its attempts must then end too.
  RouteDriver::Orders turn(system::Moment moment, bool may_start);

  /// How long the turn for a report that it has not had yet can wait for others to share its
  /// commit, with no worker running out of work.
  [[nodiscard]] Duration slack_after(const core::Report& report) const;
  /// Null unless it leads.
  [[nodiscard]] RouteDriver* lead() {
    return driver_ && driver_->is_loaded() ? &*driver_ : nullptr;
  }
  /// Whether a worker has yet to answer for something.
  [[nodiscard]] bool has_work_out() const;
  /// Whether a worker's result is not stored yet.
  [[nodiscard]] bool has_unsaved_results() const;

 private:
  void try_to_lead(system::Moment moment);
  RouteDriver::Orders take_lead_turn(system::Moment moment, bool may_start);
  void announce(bool runs);
  core::CrashScene scene_of_deaths();
  void step_down();
  void seal_bulletin();
  void exchange_mail();
  void pass_on(core::Dispatch& work);
  void hand_back(const core::Assignment& assignment);
  [[nodiscard]] bool is_void(const core::Assignment& assignment, const core::Dispatch& with) const;

  struct Slot {
    bool open = false;
    std::uint64_t closed_in = 0;  ///< The bulletin that told of its last worker's end.
    std::uint64_t lapses = 0;     ///< Of the lease, when it was last given work.
    std::size_t unanswered = 0;
  };

  Setup setup_;
  const core::Policy policy_{setup_.topology, setup_.route};
  store::Fleet& fleet_ = setup_.store.fleet();
  store::Standing standing_ = fleet_.standing();
  const std::uint64_t session_ = standing_.session;
  const bool is_job_ = setup_.topology.jobs.contains(setup_.route);
  std::vector<Slot> slots_;
  std::optional<bool> announced_;  ///< That it runs here.
  bool is_retired_ = false;
  bool is_closed_ = false;

  std::vector<core::Report> reports_;
  bool has_news_ = true;
  std::uint64_t sealed_ = 0;
  std::deque<std::shared_ptr<core::Bulletin>> unsaved_;
  std::vector<core::Dispatch> received_;
  bool has_mail_ = false;
  std::uint64_t read_through_ = 0;

  bool doubts_lead_ = true;
  std::optional<RouteDriver> driver_;
  /// Held only within the driver's ownership, so that two lives of a route never share limits.
  std::unique_ptr<core::Permits> permits_;
  std::uint64_t given_to_driver_ = 0;
  std::shared_ptr<const core::Roster> roster_;
};

}  // namespace spillway::driver
