#include <thread>

#include "actors/caf_shell.hpp"
#include "actors/children.hpp"
#include "actors/store_wait.hpp"
#include "jobs/feeder.hpp"

namespace spillway::actors {
namespace {

/// Keeps a job's feeder going while this node leads the job. The feeder waits for commands, so it
/// has a thread of its own.
class FeederHost {
 public:
  using Kind = FeederActor;
  static constexpr bool blocks = false;

  FeederHost(Self<Kind>& self, Wiring wiring) : self_{self}, wiring_{std::move(wiring)} {
    follow_role();
  }

  void on(Rung /*unused*/) {
    wakeup_.signal();
    follow_role();
  }
  void on(Tick /*unused*/) { follow_role(); }
  void on(Stop /*unused*/) {
    is_stopping_ = true;
    follow_role();
  }
  void on(const ThreadEnded& ended) {
    thread_ = {};
    send(route_, JobRunning{false});
    if (ended.failure) return self_.exit(ended.failure->error);
    next_start_ = system::steady_now() + std::chrono::milliseconds{250};
    follow_role();
  }

 private:
  void follow_role() {
    const auto role = wiring_->role.load();
    if (role == RouteWiring::Role::helper) context_.note_caught_up(inbox_, system::steady_now());
    const bool is_wanted = !is_stopping_ && role == RouteWiring::Role::lead &&
                           !context_.store.fleet().standing().has_lapsed;
    if (thread_.joinable()) {
      if (!is_wanted) thread_.request_stop();
    } else if (is_stopping_) {
      self_.exit();
    } else if (is_wanted && system::steady_now() < next_start_) {
      self_.tick_at(next_start_);
    } else if (is_wanted) {
      thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
    }
  }

  void run(const std::stop_token& stop) {
    system::block_signals();
    const std::stop_callback on_stop{stop, [this] { wakeup_.signal(); }};
    const auto make_inputs = [&](jobs::JobCommands::Attend attend) {
      return std::make_unique<jobs::CommandInputs>(
          jobs::CommandInputs::Setup{context_.store, *wiring_->topology, wiring_->name,
                                     wiring_->crew->launcher, context_.log, wakeup_, stop},
          std::move(attend));
    };
    ThreadEnded ended;
    try {
      jobs::Feeder{{.store = context_.store,
                    .topology = *wiring_->topology,
                    .job = wiring_->name,
                    .make_inputs = make_inputs,
                    .sleep = [this](system::Instant until) { wakeup_.wait(until); },
                    .stop = stop,
                    .follows_schedule = context_.options.only_job.empty(),
                    .set_running = [this](bool running) { send(route_, JobRunning{running}); },
                    .notice =
                        [this](const std::string& kind, const std::string& message) {
                          context_.board.notice(kind, wiring_->name, message);
                          context_.board.changed();
                        },
                    .looked =
                        [this] {
                          store_wait_.succeeded();
                          context_.note_caught_up(inbox_, system::steady_now());
                        }}}
          .run();
    } catch (const StoreError& error) {
      if (!stop.stop_requested()) store_wait_.failed(error);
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
  store::Hold role_bell_ = self_.listen(role_topic(wiring_->name), Rung{});
  store::Hold standing_bell_ = self_.listen(store::standing_topic, Rung{});
  StoreWait store_wait_{context_.board, self_.probe()};  ///< For the thread.
  bool is_stopping_ = false;
  system::Instant next_start_;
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
