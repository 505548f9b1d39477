#include <fmt/format.h>

#include "actors/caf_shell.hpp"
#include "actors/children.hpp"
#include "core/ledger.hpp"

namespace spillway::actors {
namespace {

/// Gives one worker its orders and its watchdog. It exits with an error when its child dies or
/// cannot start, so that its supervisor's backoff paces the next one.
class WorkerHost {
 public:
  using Kind = WorkerActor;
  static constexpr bool blocks = false;

  WorkerHost(Self<Kind>& self, Wiring wiring, std::uint32_t slot)
      : self_{self},
        wiring_{std::move(wiring)},
        worker_{worker::make_worker(wiring_->crew, slot, hooks())} {
    self.probe()->describe.set([this](ActorStats& stats, inspect::LiveStatus& status) {
      const auto activity = worker_->activity();
      if (!activity) {
        stats.state = "idle";
        return;
      }
      stats.event = core::event_id(wiring_->policy().spec.from, activity->offset);
      stats.key = activity->key;
      stats.since = status.time - (system::steady_now() - activity->since);
    });
    send(route_, WorkerReady{slot, self.handle()});
  }

  void on(core::Assignment assignment) {
    worker_->assign(std::move(assignment));
    self_.tick_in(std::min<Duration>(worker::watch_interval, wiring_->policy().timeout));
  }

  void on(Directive directive) {
    if (directive == Directive::recall) worker_->recall();
    if (directive == Directive::interrupt) worker_->interrupt();
    if (directive == Directive::refresh) worker_->refresh();
  }

  void on(Tick /*unused*/) {
    if (const auto next = worker_->watch()) self_.tick_at(*next);
  }

  void on(Stop /*unused*/) { worker_->close(); }

  void on(const ThreadEnded& ended) {
    if (!ended.failure) return self_.exit();
    if (ended.failure->never_started) {
      wiring_->start_failure.with([&](auto& failure) {
        const auto now = system::steady_now();
        failure = {failure ? failure->since : now, now, ended.failure->error};
      });
    }
    self_.exit(ended.failure->error);
  }

 private:
  // The hooks may outlive this actor, in a thread that was abandoned, so they hold no actor alive.
  worker::Hooks hooks() {
    Context& context = self_.context();
    return {.report = [this](core::Report report) { report_to_route(std::move(report)); },
            .ended = [this](auto failure) { send(own_handle_, ThreadEnded{std::move(failure)}); },
            .works = [this] { self_.probe()->has_worked = true; },
            .child_changed = [this](int pid) { self_.probe()->pid = pid; },
            .notice =
                [this, &context](const std::string& kind, const std::string& message) {
                  context.board.notice(kind, wiring_->name, message);
                },
            .log = &context.log};
  }

  void report_to_route(core::Report report) {
    if (self_.probe()->has_worked) wiring_->start_failure.set({});
    send(route_, std::move(report));
  }

  Self<Kind>& self_;
  Wiring wiring_;
  Kind::Handle own_handle_ = self_.handle();
  RouteActor::Handle route_ = wiring_->route.get();
  std::unique_ptr<worker::Worker> worker_;
  store::Hold lapse_bell_ = self_.listen(store::lapse_topic, Directive::interrupt);
};

}  // namespace

ChildSpec worker_actor(Context& context, const Wiring& wiring, std::uint32_t slot) {
  const auto start = [&context, wiring, slot](const auto& probe) -> AnyActor {
    return spawn<WorkerHost>(context, probe, wiring, slot);
  };
  return {.name = fmt::format("worker-{}", slot + 1), .kind = "worker", .spawn = start, .stage = 1};
}

}  // namespace spillway::actors
