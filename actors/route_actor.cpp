#include <fmt/format.h>

#include "actors/caf_shell.hpp"
#include "actors/children.hpp"
#include "actors/store_wait.hpp"
#include "driver/station.hpp"
#include "system/host.hpp"

namespace spillway::actors {
namespace {

/// How long a stopping route keeps trying to commit its last results: at least, and with a server,
/// which may be restarting, if the grace allows.
constexpr Duration last_commit_patience = std::chrono::seconds{1};
constexpr Duration last_commit_patience_with_server = std::chrono::seconds{10};

std::uint64_t next_station_number() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

/// Feeds this node's station of a route with messages, and carries out its orders.
class RouteOwner {
 public:
  using Kind = RouteActor;
  static constexpr bool blocks = true;

  RouteOwner(Self<Kind>& self, Wiring wiring) : self_{self}, wiring_{std::move(wiring)} {
    self.probe()->describe.set(
        [this](ActorStats&, inspect::LiveStatus& status) { describe(status); });
    ask_for_turn();
  }

  ~RouteOwner() { wiring_->role = RouteWiring::Role::undecided; }

  void on(core::Slice slice) {
    if (demanded_ == slice.demanded) demanded_.reset();
    station_.offer(std::move(slice));
    ask_for_turn();
  }

  void on(core::Report report) {
    if (report.closed) workers_.at(report.slot) = nullptr;
    const Duration slack = station_.slack_after(report);
    station_.report(std::move(report));
    slack < std::chrono::milliseconds{1} ? ask_for_turn() : self_.tick_in(slack);
  }

  void on(WorkerReady ready) {
    workers_.at(ready.slot) = std::move(ready.worker);
    station_.open_slot(ready.slot);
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
    station_.check_inbox();
    ask_for_turn();
  }

  void on(FleetNews news) {
    news == FleetNews::mail ? station_.check_mail() : station_.check_lead();
    ask_for_turn();
  }

  void on(Stop stop) {
    station_.retire();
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
      carry_out(station_.turn(now, may_start_));
      note_role(now);
      store_wait_.succeeded();
    } catch (const StoreError& error) {
      self_.tick_in(store_wait_.failed(error));
    }
    publish_pulse(now);
    if (stop_by_) exit_if_finished();
  }

 private:
  struct Shown {
    core::Pulse pulse;
    Duration clock_lead{};
    Time throttled_until;
    bool leads = false;
  };

  /// The turn comes after the messages that are waiting, so one commit serves them all.
  void ask_for_turn() {
    if (!std::exchange(turn_asked_, true)) send(self_.handle(), Turn{});
  }

  void note_role(system::Moment now) {
    const auto role =
        station_.lead() != nullptr ? RouteWiring::Role::lead : RouteWiring::Role::helper;
    if (role == RouteWiring::Role::lead) wiring_->crash.set({});
    if (role == RouteWiring::Role::lead || context_.store.fleet().is_shared()) {
      if (wiring_->role.exchange(role) != role) context_.board.ring(role_topic(name_));
      return;
    }
    // With no other node, only a command can hold it, and a moment of that is worth no notice.
    station_.check_lead();
    if (!first_refused_) first_refused_ = now.steady;
    if (now.steady - *first_refused_ > std::chrono::seconds{1}) {
      throw StoreBusy{fmt::format("route {} is locked by another process", name_)};
    }
    self_.tick_in(std::chrono::milliseconds{5});
  }

  void carry_out(driver::RouteDriver::Orders orders) {
    for (core::Assignment& assignment : orders.work.assignments) {
      const auto& worker = workers_.at(assignment.slot);
      send(worker, std::move(assignment));
    }
    if (orders.work.recall) direct(Directive::recall);
    if (orders.work.interrupt) direct(Directive::interrupt);
    if (const auto slot = orders.work.interrupt_slot)
      send(workers_.at(*slot), Directive::interrupt);
    for (const Notice& notice : orders.notices) context_.board.announce(notice);
    if (orders.has_parcels) context_.board.ring(outbox_topic(name_));
    has_more_to_do_ = has_closed_ && orders.next_turn == Duration::zero();
    if (orders.next_turn) self_.tick_in(*orders.next_turn);

    if (station_.lead() == nullptr) return;
    const core::Route& route = station_.lead()->route();
    auto demand = !drain_ ? std::nullopt : route.demand();
    if (demand && demanded_ != demand->from) {
      demanded_ = demand->from;
      send(drain_, std::move(*demand));
    }
    if (route.window().open_count() > 0) return;
    if (is_job_) context_.board.ring(store::route_topic(wiring_->policy().spec.from));
    if (route.progress().counters.aside == 0) context_.board.changed();
  }

  void direct(Directive directive) {
    for (const auto& worker : workers_) send(worker, directive);
  }

  void exit_if_finished() {
    if (station_.has_work_out()) return;
    if (context_.store.fleet().is_shared() && !std::exchange(has_closed_, true)) {
      station_.close();
      return ask_for_turn();
    }
    if (!station_.has_unsaved_results() && (!has_more_to_do_ || !store_wait_.why().empty())) {
      return self_.exit();
    }
    const auto now = system::steady_now();
    if (!finished_at_) finished_at_ = now;
    self_.tick_in(std::chrono::milliseconds{10});
    if (now - *finished_at_ < last_commit_patience) return;
    if (has_closed_ && station_.has_unsaved_results() && now < stop_by_ &&
        now - *finished_at_ < last_commit_patience_with_server) {
      return;
    }
    if (!station_.has_unsaved_results()) return self_.exit();
    context_.board.notice("results_not_saved", name_,
                          "its last results could not be saved, so those events will run again: " +
                              store_wait_.why());
    self_.exit();
  }

  void publish_pulse(system::Moment now) {
    shown_.with([&](Shown& shown) {
      driver::RouteDriver* lead = station_.lead();
      shown.leads = lead != nullptr;
      if (lead == nullptr) return;
      shown.pulse = lead->route().pulse();
      shown.clock_lead = lead->clock(now).route - now.wall;
      shown.throttled_until = lead->route().throttled_until() - shown.clock_lead;
    });
  }

  /// Runs on another thread.
  void describe(inspect::LiveStatus& status) {
    const Shown shown = shown_.get();
    const Time now = status.time + shown.clock_lead;
    status.routes.push_back(
        {name_, static_cast<std::uint64_t>(shown.pulse.rate(now) * 3600),
         shown.pulse.latency(now, 0.5), shown.pulse.latency(now, 0.9),
         shown.pulse.latency(now, 0.99), context_.limits.blocker_of(name_),
         shown.throttled_until > status.time ? std::optional{shown.throttled_until} : std::nullopt,
         shown.leads});
  }

  Self<Kind>& self_;
  Context& context_ = self_.context();
  Wiring wiring_;
  const std::string& name_ = wiring_->name;
  const bool is_job_ = wiring_->topology->jobs.contains(name_);
  store::Hold inbox_bell_ = self_.listen(store::route_topic(name_), Rung{});
  store::Hold limit_bell_ = self_.listen(turn_topic(name_), Tick{});
  store::Hold mail_bell_ = self_.listen(store::mail_topic(name_), FleetNews::mail);
  store::Hold lead_bell_ = self_.listen(store::lead_topic(name_), FleetNews::no_lead);
  store::Hold standing_bell_ = self_.listen(store::standing_topic, Tick{});
  driver::Station station_{{context_.store, *wiring_->topology, name_, context_.limits,
                            wiring_->crash.get(), next_station_number(), system::random_id()}};
  StoreWait store_wait_{context_.board, self_.probe()};
  Guarded<Shown> shown_;

  std::vector<WorkerActor::Handle> workers_ =
      std::vector<WorkerActor::Handle>(wiring_->policy().workers);
  DrainActor::Handle drain_;
  std::optional<core::Offset> demanded_;
  bool turn_asked_ = false;
  bool has_closed_ = false;
  bool has_more_to_do_ = false;
  bool may_start_ = !is_job_;
  std::optional<system::Instant> first_refused_;
  std::optional<system::Instant> stop_by_;
  std::optional<system::Instant> finished_at_;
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
