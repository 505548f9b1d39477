#include <fmt/format.h>

#include "actors/caf_shell.hpp"
#include "actors/children.hpp"
#include "driver/route_driver.hpp"
#include "driver/route_setup.hpp"
#include "system/host.hpp"

namespace spillway::actors {
namespace {

/// How long a stopping route keeps trying to commit its last results.
constexpr Duration last_commit_patience = std::chrono::seconds{1};

/// Owns a route, feeds its driver with messages, and carries out the driver's orders.
class RouteOwner {
 public:
  using Kind = RouteActor;
  static constexpr bool blocks = true;

  RouteOwner(Self<Kind>& self, Wiring wiring) : self_{self}, wiring_{std::move(wiring)} {
    self.probe()->describe.set(
        [this](ActorStats&, inspect::LiveStatus& status) { describe(status); });
    ask_for_turn();
  }

  void on(core::Slice slice) {
    if (demanded_ == slice.demanded) demanded_.reset();
    if (driver_) driver_->offer(std::move(slice));
    ask_for_turn();
  }

  void on(core::Report report) {
    Crewman& crewman = workers_.at(report.slot);
    crewman.unanswered -= std::min(crewman.unanswered, report.results.size());
    if (report.closed) crewman = {};
    if (driver_) driver_->report(std::move(report));
    ask_for_turn();
  }

  void on(WorkerReady ready) {
    workers_.at(ready.slot).actor = std::move(ready.worker);
    if (driver_) driver_->open_slot(ready.slot);
    ask_for_turn();
  }

  void on(DrainReady ready) {
    drain_ = std::move(ready.drain);
    demanded_.reset();
    ask_for_turn();
  }

  void on(JobRunning job) {
    may_start_ = job.running;
    if (!job.running) direct(Directive::refresh);  // A child may have read the old run's pins.
    ask_for_turn();
  }

  void on(Rung /*unused*/) {
    if (driver_) driver_->check_inbox();
    ask_for_turn();
  }

  void on(Stop stop) {
    if (!stop_by_) direct(Directive::recall);
    stop_by_ = std::min(stop_by_.value_or(stop.deadline), stop.deadline);
    ask_for_turn();
  }

  void on(Tick /*unused*/) { ask_for_turn(); }

  void on(Turn /*unused*/) {
    turn_asked_ = false;
    const system::Moment now;
    if (stop_by_ && now.steady >= *stop_by_) direct(Directive::interrupt);
    if (stop_by_ && now.steady < *stop_by_) self_.tick_at(*stop_by_);
    try {
      if (!driver_ && !stop_by_) own(now);
      if (driver_) carry_out(driver_->turn(now, may_start_ && !stop_by_));
      if (driver_) store_wait_.succeeded();
    } catch (const StoreError& error) {
      self_.tick_in(store_wait_.failed(error));
    }
    publish_pulse(now);
    if (stop_by_) exit_if_finished();
  }

 private:
  struct Crewman {
    WorkerActor::Handle actor;
    std::size_t unanswered = 0;
  };
  struct Shown {
    core::Pulse pulse;
    Duration clock_lead{};
    std::string waits_for_store;
    Time waiting_since;
    Time throttled_until;
  };

  /// The turn comes after the messages that are waiting, so one commit serves them all.
  void ask_for_turn() {
    if (!std::exchange(turn_asked_, true)) send(self_.handle(), Turn{});
  }

  void own(system::Moment now) {
    // After a reload, the route whose state it takes over may only just have stopped.
    if (!context_.store.route(name_).progress()) {
      driver::ensure_state(context_.store, context_.store.routes(), *wiring_->topology, name_);
    }
    auto ownership = context_.store.route(name_).try_own();
    if (!ownership) {
      // A command holds it for a moment, which is worth no notice.
      if (!first_refused_) first_refused_ = now.steady;
      if (now.steady - *first_refused_ < std::chrono::seconds{1}) {
        return self_.tick_in(std::chrono::milliseconds{5});
      }
      throw StoreBusy{fmt::format("route {} is locked by another process", name_)};
    }
    permits_ = context_.limits.permits_for(*wiring_->topology, name_);
    driver_.emplace(driver::RouteDriver::Setup{context_.store, *wiring_->topology, name_, *permits_,
                                               wiring_->crash.get(), system::random_id()},
                    std::move(ownership), now);
    wiring_->crash.set({});
    for (std::uint32_t slot = 0; slot < workers_.size(); ++slot) {
      if (workers_[slot].actor) driver_->open_slot(slot);
    }
  }

  void carry_out(driver::RouteDriver::Orders orders) {
    for (core::Assignment& assignment : orders.assignments) {
      Crewman& crewman = workers_.at(assignment.slot);
      if (stop_by_) {
        hand_back(assignment);
        continue;
      }
      crewman.unanswered += assignment.tasks.size();
      send(crewman.actor, std::move(assignment));
    }
    if (orders.recall) direct(Directive::recall);
    if (orders.interrupt) direct(Directive::interrupt);
    if (orders.interrupt_slot)
      send(workers_.at(*orders.interrupt_slot).actor, Directive::interrupt);
    for (const Notice& notice : orders.notices) context_.board.announce(notice);
    if (orders.has_parcels) context_.board.ring(outbox_topic(name_));
    if (orders.next_turn) self_.tick_in(*orders.next_turn);

    const core::Route& route = driver_->route();
    auto demand = stop_by_ || !drain_ ? std::nullopt : route.demand();
    if (demand && demanded_ != demand->from) {
      demanded_ = demand->from;
      send(drain_, std::move(*demand));
    }
    if (route.window().open_count() > 0) return;
    if (is_job_) context_.board.ring(store::route_topic(wiring_->policy().spec.from));
    if (route.progress().counters.aside == 0) context_.board.changed();
  }

  /// For claims whose commit was held up until after the stop.
  void hand_back(const core::Assignment& assignment) {
    core::Report report{.slot = assignment.slot};
    for (const core::Task& task : assignment.tasks) report.results.push_back({task.ticket, false});
    driver_->report(std::move(report));
  }

  void direct(Directive directive) {
    for (const Crewman& crewman : workers_) send(crewman.actor, directive);
  }

  void exit_if_finished() {
    for (const Crewman& crewman : workers_) {
      if (crewman.unanswered > 0) return;
    }
    const bool has_results = driver_ && driver_->is_loaded() && !driver_->is_settled();
    if (!has_results) return self_.exit();
    if (!give_up_at_) give_up_at_ = system::steady_now() + last_commit_patience;
    self_.tick_in(std::chrono::milliseconds{10});
    if (system::steady_now() < *give_up_at_) return;
    context_.board.notice("results_not_saved", name_,
                          "its last results could not be saved, so those events will run again: " +
                              store_wait_.why());
    self_.exit();
  }

  void publish_pulse(system::Moment now) {
    shown_.with([&](Shown& shown) {
      shown.waits_for_store = store_wait_.why();
      shown.waiting_since = store_wait_.since();
      if (!driver_ || !driver_->is_loaded()) return;
      shown.pulse = driver_->route().pulse();
      shown.clock_lead = driver_->clock(now).route - now.wall;
      shown.throttled_until = driver_->route().throttled_until() - shown.clock_lead;
    });
  }

  /// Runs on another thread.
  void describe(inspect::LiveStatus& status) {
    const Shown shown = shown_.get();
    const Time now = status.time + shown.clock_lead;
    status.routes.push_back({name_, static_cast<std::uint64_t>(shown.pulse.rate(now) * 3600),
                             shown.pulse.latency(now, 0.5), shown.pulse.latency(now, 0.9),
                             shown.pulse.latency(now, 0.99), context_.limits.blocker_of(name_),
                             shown.waits_for_store, shown.waiting_since,
                             shown.throttled_until > status.time
                                 ? std::optional{shown.throttled_until}
                                 : std::nullopt});
  }

  Self<Kind>& self_;
  Context& context_ = self_.context();
  Wiring wiring_;
  const std::string& name_ = wiring_->name;
  const bool is_job_ = wiring_->topology->jobs.contains(name_);
  store::Hold inbox_bell_ = self_.listen(store::route_topic(name_), Rung{});
  store::Hold limit_bell_ = self_.listen(turn_topic(name_), Tick{});
  std::optional<driver::RouteDriver> driver_;
  /// Held only within the driver's ownership, so that two lives of a route never share limits.
  std::unique_ptr<core::Permits> permits_;
  StoreWait store_wait_{context_.board, name_};
  Guarded<Shown> shown_;

  std::vector<Crewman> workers_ = std::vector<Crewman>(wiring_->policy().workers);
  DrainActor::Handle drain_;
  std::optional<core::Offset> demanded_;
  bool turn_asked_ = false;
  bool may_start_ = !is_job_;
  std::optional<system::Instant> first_refused_;
  std::optional<system::Instant> stop_by_;
  std::optional<system::Instant> give_up_at_;
};

}  // namespace

ChildSpec route_actor(Context& context, const Wiring& wiring) {
  const auto start = [&context, wiring](const auto& probe) -> AnyActor {
    auto actor = spawn<RouteOwner>(context, probe, wiring);
    wiring->route.set(actor);
    return actor;
  };
  return {.name = "route", .kind = "route", .spawn = start, .leads = true};
}

}  // namespace spillway::actors
