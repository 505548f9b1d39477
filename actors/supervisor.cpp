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

  Supervisor(Self<Kind>& self, const std::function<std::vector<ChildSpec>()>& children)
      : self_{self} {
    on(Reconfigure{children()});
  }

  ~Supervisor() {
    for (auto& [name, child] : children_) send(child.actor, Stop{system::steady_now()});
  }

  void on(Tick /*unused*/) { advance(); }

  void on(Rung /*unused*/) {
    for (auto& [name, child] : children_) child.start_at = {};
    advance();
  }

  void on(const Reconfigure& next) {
    if (stop_by_) return;
    for (auto& [name, child] : children_) child.is_wanted = false;
    for (const ChildSpec& spec : next.children) {
      const auto [at, is_new] = children_.try_emplace(spec.name, Child{.backoff = fresh_backoff()});
      Child& child = at->second;
      if (!is_new && child.spec.version != spec.version) retire(child);
      child.spec = spec;
      child.is_wanted = true;
    }
    for (auto& [name, child] : children_) {
      if (!child.is_wanted) retire(child);
    }
    advance();
  }

  void on(Stop stop) {
    stop_by_ = std::min(stop_by_.value_or(stop.deadline), stop.deadline);
    for (auto& [name, child] : children_) child.told_to_stop = false;
    advance();
  }

  void on(const ChildExited& exited) {
    Child& child = children_.at(exited.name);
    child.actor = nullptr;
    child.probe->pid = 0;
    set_state(child, "stopped");
    if (child.probe->has_failed || !child.told_to_stop) plan_restart(child);
    self_.tick_in({});  // Many exits in the mailbox become one pass over the children.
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
    bool is_wanted = true;
    bool is_outdated = false;
  };

  [[nodiscard]] core::RestartBackoff fresh_backoff() const {
    return core::RestartBackoff{self_.context().topology.get()->restart};
  }

  void retire(Child& child) {
    child.is_outdated = child.told_to_stop = true;
    send(child.actor, Stop{system::no_deadline});
  }

  /// Forgets the children that a reload has retired, once they have exited.
  void clear_retired() {
    for (auto& [name, child] : children_) {
      if (child.actor || !std::exchange(child.is_outdated, false)) continue;
      board_.remove(path_of(child));
      child = {.spec = child.spec, .backoff = fresh_backoff(), .is_wanted = child.is_wanted};
    }
    std::erase_if(children_,
                  [](const auto& entry) { return !entry.second.actor && !entry.second.is_wanted; });
  }

  [[nodiscard]] std::string path_of(const Child& child) const {
    return own_.path.empty() ? child.spec.name : own_.path + '/' + child.spec.name;
  }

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
      if (shown.crashes_in_a_row == 1) shown.crashing_since = system::wall_now();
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
    clear_retired();
    const auto now = system::steady_now();
    for (auto& [name, child] : children_) {
      if (child.spec.leads && !child.actor && (stop_next_stage(now) || !start_if_due(child, now)))
        return;
    }
    for (auto& [name, child] : children_) {
      if (!child.actor) start_if_due(child, now);
    }
  }

  bool start_if_due(Child& child, system::Instant now) {
    if (!child.probe) {
      const auto& route = child.spec.route.empty() ? own_.route : child.spec.route;
      child.probe = board_.probe(path_of(child), child.spec.kind, route);
    }
    // The child of a supervisor that crashed may still be stopping, and no two may run at once.
    if (child.probe->is_alive) child.start_at = now + std::chrono::milliseconds{5};
    child.start_at <= now ? start(child) : self_.tick_at(child.start_at);
    return child.start_at <= now;
  }

  /// False if no child is left.
  bool stop_next_stage(system::Instant deadline) {
    std::optional<int> stage;
    for (const auto& [name, child] : children_) {
      if (child.actor) stage = std::min(stage.value_or(child.spec.stage), child.spec.stage);
    }
    for (auto& [name, child] : children_) {
      if (child.spec.stage != stage || std::exchange(child.told_to_stop, true)) continue;
      send(child.actor, Stop{deadline});
    }
    return stage.has_value();
  }

  void start(Child& child) {
    child.probe->has_failed = false;
    child.told_to_stop = false;
    child.started = system::steady_now();
    child.actor = child.spec.spawn(child.probe);
    child.probe->actor.set(child.actor);
    set_state(child, "running");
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
  store::Hold bell_ = self_.listen(reloaded_topic, Rung{});
  const ActorStats own_ = self_.probe()->stats.get();
  std::map<std::string, Child> children_;
  std::optional<system::Instant> stop_by_;
};

}  // namespace

ChildSpec supervisor(Context& context, std::string name, std::vector<ChildSpec> children,
                     int stage) {
  auto start = [&context, children = std::move(children)](const auto& probe) -> AnyActor {
    return spawn<Supervisor>(context, probe, [children] { return children; });
  };
  return {std::move(name), "supervisor", std::move(start), stage};
}

ChildSpec root_supervisor(Context& context) {
  const auto start = [&context](const auto& probe) -> AnyActor {
    auto actor =
        spawn<Supervisor>(context, probe, [&context] { return context.root_children.get(); });
    context.root.set(actor);
    return actor;
  };
  return {"root", "supervisor", start};
}

}  // namespace spillway::actors
