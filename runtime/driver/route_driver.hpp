#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "core/blame.hpp"
#include "core/route.hpp"
#include "driver/dead_letters.hpp"
#include "driver/drain.hpp"
#include "driver/request.hpp"
#include "store/store.hpp"

namespace spillway::driver {

/// Owns one route for a time: loads its state, steps its core, and commits the changes.
/// The runtime's route actors, commands that run with no runtime, and the tests all go through it.
class RouteDriver {
 public:
  struct Setup {
    store::Store& store;
    const Topology& topology;
    std::string route;
    core::Permits& permits;
    /// Set for an owner with workers of its own, to whom any stored claim is left from a crash.
    /// The scene is that of all routes if they crashed together, and empty if this one did alone.
    std::optional<core::CrashScene> crash;
    std::uint64_t seed = 0;
  };

  /// What the owner must do now. All that it depends on is committed.
  struct Orders {
    std::vector<core::Assignment> assignments;
    std::vector<Notice> notices;
    bool recall = false;     ///< Workers must hand back what they have not started.
    bool interrupt = false;  ///< And end what they have.
    std::optional<std::uint32_t> interrupt_slot;
    bool has_parcels = false;
    std::optional<Duration> next_turn;  ///< Unless an input comes first.
  };

  /// The route must have state.
  RouteDriver(const Setup& setup, std::unique_ptr<store::Ownership> ownership, system::Moment now);

  // Inputs wait for the next turn.
  void offer(core::Slice slice) { slices_.push_back(std::move(slice)); }
  void report(core::Report report);
  void open_slot(std::uint32_t slot) { opening_.push_back(slot); }
  void check_inbox() { inbox_rung_ = true; }

  /// If this throws StoreError, nothing is lost, and the next turn goes on where it stopped.
  Orders turn(system::Moment moment, bool may_start);

  /// Answers the route's demand here and now, for an owner with no drain. False if there is none.
  bool drain_once();

  [[nodiscard]] core::Now clock(system::Moment moment) const;
  [[nodiscard]] const core::Policy& policy() const { return policy_; }
  /// False until a turn has loaded the core, which `route` needs.
  [[nodiscard]] bool is_loaded() const { return route_ != nullptr; }
  [[nodiscard]] core::Route& route() { return *route_; }
  [[nodiscard]] bool has_request() const { return inbox_rung_ || request_.has_value(); }
  /// Everything that it has been told is committed.
  [[nodiscard]] bool is_settled() const { return !pending_ && reports_.empty(); }

 private:
  struct Pending {
    store::Commit commit;
    Orders orders;
  };
  struct RequestInHand {
    std::uint64_t id = 0;
    Request request;
    std::optional<DeadScan> scan;
    std::vector<core::DeadRow> page;
    Reply reply;
  };

  void restore(core::Now now);
  void load(core::Now now);
  void apply_inputs(core::Now now, Pending& pending);
  void apply_request(core::Now now, Pending& pending);
  void finish(core::Now now, bool may_start, Pending pending);
  Orders commit();
  void add_parcels(store::Commit& commit) const;
  [[nodiscard]] bool is_moving_cursor() const;
  Orders move_cursor(core::Now now);

  Setup setup_;
  core::Policy policy_;
  store::RouteStore& state_;
  store::StreamLog& log_;
  std::unique_ptr<store::Ownership> ownership_;
  Filter filter_{policy_.spec};
  system::Moment opened_;
  Time route_time_at_opening_;

  std::unique_ptr<core::Route> route_;  ///< Null until the first turn, and after a seek.
  std::optional<Pending> pending_;
  bool half_loaded_ = false;

  std::vector<core::Slice> slices_;
  std::vector<core::Report> reports_;
  std::vector<std::uint32_t> opening_;
  std::set<std::uint32_t> open_slots_;
  bool inbox_rung_ = true;
  std::optional<RequestInHand> request_;
};

}  // namespace spillway::driver
