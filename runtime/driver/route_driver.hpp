#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/seats.hpp"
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
    /// Set for a node that leads the route. Unset for a command, which starts no worker.
    std::optional<std::uint64_t> session;
    core::CrashScene crash;
    std::uint64_t seed = 0;
  };

  /// What the owner must do now. All that it depends on is committed.
  struct Orders {
    core::Dispatch work;  ///< For its own workers. That of other nodes is in the mail.
    std::vector<Notice> notices;
    bool has_parcels = false;
    std::optional<Duration> next_turn;  ///< Unless an input comes first.
  };

  /// The route must have state.
  RouteDriver(const Setup& setup, std::unique_ptr<store::Ownership> ownership, system::Moment now);

  // Inputs wait for the next turn.
  void offer(core::Slice slice) { slices_.push_back(std::move(slice)); }
  void hear(std::shared_ptr<const core::Bulletin> bulletin) {
    bulletins_.push_back(std::move(bulletin));
  }
  /// The letter is deleted with the commit that applies it.
  void hear(const store::Mail& letter);
  /// All that the sessions which have ended sent must have been heard.
  void set_roster(core::Roster roster, const core::CrashScene& crash) {
    roster_ = std::move(roster);
    seats_.expect(crash);
  }
  void check_inbox() { inbox_rung_ = true; }
  // For the consumers of a pull route, which have no seats.
  void report(core::Report report) { reports_.push_back(std::move(report)); }
  void open_slot(std::uint32_t slot) { opening_.push_back(slot); }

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
  /// The work of a turn whose commit has failed, and so may or may not be stored.
  [[nodiscard]] const core::Dispatch* work_in_doubt() const {
    return pending_ ? &pending_->orders.work : nullptr;
  }

 private:
  struct Pending {
    store::Commit commit;
    Orders orders;
  };
  struct RequestInHand {
    std::uint64_t id = 0;
    Request request;
    Time began;
    std::optional<DeadScan> scan;
    std::vector<core::DeadRow> page;
    Reply reply;
  };

  void restore(core::Now now);
  void load(core::Now now);
  void apply_inputs(core::Now now, Pending& pending);
  void take_letter(core::Now now);
  void load_request(core::Now now);
  /// For a route that cannot be loaded, and so can heed no other request. False if none is next.
  bool load_cursor_move(core::Now now);
  void apply_request(core::Now now, Pending& pending);
  void finish(core::Now now, bool may_start, Pending pending);
  void address_work(Pending& pending);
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
  std::vector<std::shared_ptr<const core::Bulletin>> bulletins_;
  std::vector<std::uint64_t> read_mail_;
  std::optional<core::Roster> roster_;
  core::Seats seats_{setup_.crash};
  bool has_called_roll_ = false;
  bool inbox_rung_ = true;
  std::optional<RequestInHand> request_;
};

}  // namespace spillway::driver
