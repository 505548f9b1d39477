#include "actors/internals.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "actors/caf_shell.hpp"
#include "actors/store_wait.hpp"
#include "actors/supervisor.hpp"
#include "actors/tree.hpp"
#include "core/ledger.hpp"
#include "driver/route_setup.hpp"
#include "jobs/job_state.hpp"
#include "jobs/launch.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway {
namespace {

/// An actor waits this long for a lock, and then reads its mailbox before it tries again.
constexpr Duration actors_patience = std::chrono::milliseconds{250};

}  // namespace

Runtime::Internals::Internals(Topology topology, RuntimeOptions options)
    : options_{std::move(options)} {
  topology.validate();
  const auto resolved = std::make_shared<const Topology>(topology::resolve(std::move(topology)));
  topology_.set(resolved);
  store_ = store::open_store(*resolved, {actors_patience});
  limits_.emplace(*store_, [this](const auto& route) { board_.ring(actors::turn_topic(route)); });
}

Runtime::Internals::~Internals() { stop(std::nullopt); }

actors::Wiring Runtime::Internals::wire(const actors::TopologyPointer& topology,
                                        const std::string& route) {
  const auto warn = [this, route](const std::string& kind, const std::string& message) {
    board_.notice(kind, route, message);
  };
  auto launch = jobs::launch_settings(*topology, route, options_.keeper, warn);
  launch.fence = store_->fleet().fence();
  auto crew = std::make_shared<worker::Crew>(*topology, route, std::move(launch));
  const RouteSpec& spec = crew->policy.spec;
  if (batch_handlers.contains(spec.handler)) {
    crew->batch_handler = batch_handlers.at(spec.handler);
  } else if (handlers.contains(spec.handler) && spec.batch == 1) {
    crew->handler = handlers.at(spec.handler);
  } else if (!spec.handler.empty()) {
    throw UsageError{fmt::format(
        "route {} needs the C++ handler '{}', which a program that embeds Spillway registers with "
        "{}",
        route, spec.handler, spec.batch == 1 ? "Runtime::handle" : "Runtime::handle_batch")};
  }
  crew->stuck = stuck_.try_emplace({route, spec.from}, crew->stuck).first->second;
  auto wiring = std::make_shared<actors::RouteWiring>();
  wiring->topology = topology;
  wiring->name = route;
  wiring->version = version_;
  wiring->needs_relay = !spec.to.empty() || !spec.dead_to.empty();
  wiring->crew = std::move(crew);
  return wiring;
}

void Runtime::Internals::prepare_store(const Topology& topology, const std::stop_token& stop) {
  actors::StoreWait wait{board_};
  for (const system::Deadline deadline{std::chrono::seconds{30}, stop};;) {
    try {
      // Everything is read and checked before anything is written.
      const auto saved = store_->routes();
      for (const auto& [name, spec] : topology.routes)
        driver::check_against_state(saved, topology, name);
      for (const auto& [name, spec] : topology.streams) store::refuse_newer(store_->stream(name));
      if (!registration_) {
        registration_ = store_->fleet().join(
            jobs::only_job_remark(options_.only_job), [this](auto& topic) { board_.ring(topic); },
            [this](auto& kind, auto& message) { board_.notice(kind, {}, message); });
      }
      for (const auto& [name, spec] : topology.routes) {
        if (!must_wait_to_rename(spec)) driver::ensure_state(*store_, saved, topology, name);
      }
      for (const auto& name : driver::leftover_routes(saved, topology)) {
        board_.notice("leftover_route", name,
                      "the topology no longer names this route; its state is kept, and holds back "
                      "retention, until `spillway forget`");
      }
      return wait.succeeded();
    } catch (const StoreBusy& error) {
      for (system::Deadline again{wait.failed(error), stop}; again.pause();) {
      }
      if (deadline.passed()) throw;
    }
  }
}

// The route's own actor then does it, once no node runs the former route.
bool Runtime::Internals::must_wait_to_rename(const RouteSpec& spec) {
  return !spec.renamed_from.empty() &&
         driver::node_running(*store_, spec.renamed_from, store::Node::State::silent);
}

void Runtime::Internals::start(const std::stop_token& stop) {
  const std::lock_guard lock{life_};
  if (phase_ != Phase::made) throw UsageError{"a runtime starts only once"};
  const auto topology = topology_.get();
  std::map<std::string, actors::Wiring> routes;
  for (const auto& [name, spec] : topology->routes) {
    if (runs(name)) routes[name] = wire(topology, name);
  }
  try {
    const std::stop_callback on_stop{stop, [this] { store_->hasten(); }};
    prepare_store(*topology, stop);
  } catch (const Error&) {
    registration_.reset();
    throw;
  }

  core::CrashScene crash;
  for (const auto& [name, progress] : store_->routes()) {
    if (topology->routes.contains(name) && !topology->routes.at(name).pull) crash.add(progress);
  }
  for (const auto& [name, wiring] : routes) wiring->crash.set(crash);
  routes_.set(routes);
  if (!topology->http.empty() && !options_.serves_http && options_.only_job.empty()) {
    board_.notice("http_off", {}, "only `spillway run` answers on the topology's http address");
  }

  system_ = std::make_unique<actors::ActorSystem>();
  context_.reset(new actors::Context{options_, *store_, log_, board_, *limits_, system_->get(),
                                     topology_, [this] { return live_status(); },
                                     [this] { reload({}); }});
  context_->root_children.set(actors::branches_of(*context_, topology, routes, version_));
  // The root is supervised too, by one that is not shown and that nothing can make crash.
  const auto root = actors::root_supervisor(*context_);
  top_ = actors::supervisor(*context_, {}, {root}).spawn(std::make_shared<actors::Probe>());
  actors::ActorSystem::let_go_on_this_thread();
  phase_ = Phase::running;
}

bool Runtime::Internals::is_responsive(Duration within) {
  const auto root = board_.find("root");
  if (!root) return false;
  const std::uint64_t before = root->messages;
  for (system::Deadline deadline{text::bounded(within)}; is_running() && deadline.pause();) {
    if (root->messages != before) return true;
    actors::send(root->actor.get(), actors::Tick{});
  }
  return false;
}

StopReport Runtime::Internals::stop(std::optional<Duration> grace) {
  if (is_running()) store_->hasten();  // A reload that waits for the store holds the lock.
  std::unique_lock lock{life_};
  if (phase_ == Phase::running || phase_ == Phase::stopping) {
    phase_ = Phase::stopping;
    store_->fleet().announce_leaving();
    actors::send(top_, actors::Stop{system::steady_now() +
                                    text::bounded(grace.value_or(topology()->shutdown_grace))});
    lock.unlock();
    for (std::uint64_t seen = 0; board_.live_actors > 0;) {
      seen = board_.wait_for_change(seen, std::chrono::milliseconds{100});
    }
    lock.lock();
  }
  StopReport report;
  const system::Deadline brief{std::chrono::milliseconds{200}};
  for (const auto& [name, wiring] : routes_.get()) wiring->route.set({});
  for (const auto& [place, threads] : stuck_) {
    const Duration wait = std::chrono::milliseconds{brief.passed() ? 0 : 200};
    for (const auto offset : threads->remaining(wait)) {
      report.stuck.push_back({place.first, core::event_id(place.second, offset)});
    }
  }
  if (phase_ != Phase::stopping) return report;
  for (const auto& [route, event] : report.stuck) {
    log_.notice(
        {system::wall_now(), "stuck_thread", route, "the handler of " + event + " still runs"});
  }
  top_ = nullptr;
  context_->root.set({});
  board_.release_actors();
  if (context_->has_lost_an_actor) std::ignore = system_.release();
  system_.reset();
  registration_.reset();
  phase_ = Phase::stopped;
  return report;
}

inspect::LiveStatus Runtime::Internals::live_status() {
  const auto current = topology();
  inspect::LiveStatus status{.node = current->node, .pid = ::getpid(), .time = system::wall_now()};
  board_.describe(status);
  for (const auto& [name, spec] : current->limits)
    status.limits.push_back({name, limits_->running_under(name)});
  status.unsaved_notices = board_.unsaved();
  status.unsaved_notices.resize(std::min<std::size_t>(status.unsaved_notices.size(), 100));
  return status;
}

}  // namespace spillway
