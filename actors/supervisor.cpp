#include "actors/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/caf_shell.hpp"
#include "core/restart_backoff.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::actors {
namespace {

class Supervisor {
 public:
  using Kind = SupervisorActor;
  static constexpr bool blocks = false;

  Supervisor(Self<Kind>& self, const std::vector<ChildSpec>& specs) : self_{self} {
    const ActorStats own = self.probe()->stats.get();
    for (const ChildSpec& spec : specs) {
      const auto path = own.path.empty() ? spec.name : own.path + '/' + spec.name;
      auto probe = board_.probe(path, spec.kind, spec.route.empty() ? own.route : spec.route);
      children_.push_back({spec, std::move(probe), core::RestartBackoff{self.context().restart}});
    }
    advance();
  }

  ~Supervisor() {
    for (Child& child : children_) send(child.actor, Stop{system::steady_now()});
  }

  void on(Tick /*unused*/) { advance(); }

  void on(Stop stop) {
    stop_by_ = std::min(stop_by_.value_or(stop.deadline), stop.deadline);
    for (Child& child : children_) child.told_to_stop = false;
    advance();
  }

  void on(const ChildExited& exited) {
    const auto is_it = [&](const Child& child) { return child.spec.name == exited.name; };
    Child& child = *std::find_if(children_.begin(), children_.end(), is_it);
    child.actor = nullptr;
    child.probe->pid = 0;
    set_state(child, "stopped");
    if (child.probe->has_failed || !child.told_to_stop) plan_restart(child);
    advance();
  }

 private:
  struct Child {
    ChildSpec spec;
    std::shared_ptr<Probe> probe;
    core::RestartBackoff backoff;
    AnyActor actor;
    system::Instant started;
    system::Instant start_at;
    bool told_to_stop = false;
  };

  void plan_restart(Child& child) {
    const auto now = system::steady_now();
    // An idle worker proves nothing by living.
    const bool has_lasted =
        child.spec.kind != "worker" && now - child.started > std::chrono::seconds{10};
    if (child.probe->has_worked.exchange(false) || has_lasted) child.backoff.reset();
    const Duration wait = child.backoff.next();
    child.start_at = now + wait;
    const ActorStats stats = child.probe->stats.with([&](ActorStats& shown) {
      if (stop_by_) return shown;
      shown.state = "restarting";
      ++shown.restarts;
      shown.crashes_in_a_row = child.backoff.crashes_in_a_row();
      shown.restart_at = system::wall_now() + wait;
      return shown;
    });
    std::string next = wait == Duration::zero() ? "at once" : "in " + text::format_duration(wait);
    next = stop_by_ ? "stopping anyway" : "restarting it " + next;
    board_.notice(
        "restart", stats.route,
        fmt::format("{}: {}; {}", stats.path, text::excerpt(stats.last_error, 500), next));
  }

  void advance() {
    if (stop_by_) {
      if (!stop_next_stage(*stop_by_)) self_.exit();
      return;
    }
    const auto now = system::steady_now();
    for (Child& child : children_) {
      if (child.actor) continue;
      if (child.spec.leads && stop_next_stage(now)) return;
      if (child.start_at <= now) {
        start(child);
        continue;
      }
      self_.tick_at(child.start_at);
      if (child.spec.leads) return;
    }
  }

  /// False if no child is left.
  bool stop_next_stage(system::Instant deadline) {
    std::optional<int> stage;
    for (const Child& child : children_) {
      if (child.actor) stage = std::min(stage.value_or(child.spec.stage), child.spec.stage);
    }
    for (Child& child : children_) {
      if (child.spec.stage != stage || std::exchange(child.told_to_stop, true)) continue;
      send(child.actor, Stop{deadline});
    }
    return stage.has_value();
  }

  void start(Child& child) {
    child.probe->has_failed = false;
    child.told_to_stop = false;
    child.started = system::steady_now();
    set_state(child, "running");
    child.actor = child.spec.spawn(child.probe);
    child.probe->actor.set(child.actor);
    on_exit_of(child.actor, self_.handle(), ChildExited{child.spec.name});
  }

  static void set_state(Child& child, const char* state) {
    child.probe->stats.with([&](ActorStats& stats) {
      stats.state = state;
      stats.restart_at.reset();
    });
  }

  Self<Kind>& self_;
  Board& board_ = self_.context().board;
  std::vector<Child> children_;
  std::optional<system::Instant> stop_by_;
};

}  // namespace

ChildSpec supervisor(Context& context, std::string name, std::vector<ChildSpec> children,
                     int stage) {
  auto start = [&context, children = std::move(children)](const auto& probe) -> AnyActor {
    return spawn<Supervisor>(context, probe, children);
  };
  return {std::move(name), "supervisor", std::move(start), stage};
}

}  // namespace spillway::actors
