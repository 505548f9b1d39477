#include <thread>

#include "actors/caf_shell.hpp"
#include "actors/children.hpp"
#include "jobs/feeder.hpp"

namespace spillway::actors {
namespace {

/// Keeps a job's feeder going. The feeder waits for commands, so it has a thread of its own.
class FeederHost {
 public:
  using Kind = FeederActor;
  static constexpr bool blocks = false;

  FeederHost(Self<Kind>& self, Wiring wiring)
      : self_{self}, wiring_{std::move(wiring)}, thread_{[this](const std::stop_token& stop) {
          run(stop);
        }} {}

  void on(Rung /*unused*/) { wakeup_.signal(); }
  void on(Tick /*unused*/) {}
  void on(Stop /*unused*/) { thread_.request_stop(); }
  void on(const ThreadEnded& ended) {
    self_.exit(ended.failure ? std::optional{ended.failure->error} : std::nullopt);
  }

 private:
  void run(const std::stop_token& stop) {
    system::block_signals();
    const std::stop_callback on_stop{stop, [this] { wakeup_.signal(); }};
    ThreadEnded ended;
    try {
      jobs::Feeder{{.store = context_.store,
                    .topology = *wiring_->topology,
                    .job = wiring_->name,
                    .launcher = wiring_->crew->launcher,
                    .log = context_.log,
                    .wakeup = wakeup_,
                    .stop = stop,
                    .follows_schedule = context_.options.only_job.empty(),
                    .set_running = [this](bool running) { send(route_, JobRunning{running}); },
                    .notice =
                        [this](const std::string& kind, const std::string& message) {
                          context_.board.notice(kind, wiring_->name, message);
                          context_.board.changed();
                        },
                    .looked = [this] { context_.note_caught_up(inbox_, system::steady_now()); }}}
          .run();
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) ended.failure = worker::Failure{error.what()};
    }
    send(own_handle_, ended);
  }

  Self<Kind>& self_;
  Context& context_ = self_.context();
  Wiring wiring_;
  const std::string& inbox_ = wiring_->policy().spec.from;
  Kind::Handle own_handle_ = self_.handle();
  RouteActor::Handle route_ = wiring_->route.get();
  system::Wakeup wakeup_;
  store::Hold bell_ = self_.listen(store::route_topic(inbox_), Rung{});
  std::jthread thread_;
};

}  // namespace

ChildSpec feeder_actor(Context& context, const Wiring& wiring) {
  const auto start = [&context, wiring](const auto& probe) -> AnyActor {
    return spawn<FeederHost>(context, probe, wiring);
  };
  return {.name = "feeder", .kind = "feeder", .spawn = start};
}

}  // namespace spillway::actors
