#include "inspect/collect.hpp"

#include <algorithm>
#include <set>

#include "core/schedule.hpp"
#include "driver/drain.hpp"
#include "driver/route_setup.hpp"
#include "jobs/job_state.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::inspect {
namespace {

void add_backlog(RouteStats& stats, store::Store& store, const std::string& name,
                 const core::Progress& progress, Time now) {
  std::optional<Time> oldest;
  if (progress.counters.aside > 0) {
    for (const auto& row : store.route(name).rows_from(0, 1)) oldest = row.published;
  }
  stats.backlog = progress.counters.aside;
  try {
    store::StreamLog& log = store.stream(progress.stream);
    const Unread unread = unread_of(log, log.bounds(), progress);
    stats.backlog += unread.waiting;
    stats.skipped += unread.lost;
    if (const auto chunk = unread.waiting > 0 ? log.chunk_at(unread.oldest) : std::nullopt) {
      oldest = std::min(oldest.value_or(chunk->time), chunk->time);
    }
  } catch (const StoreError&) {
    stats.backlog += progress.open_count();  // The stream's own entry gives the error.
  }
  stats.lag_seconds = std::max(text::seconds_of(now - oldest.value_or(now)), 0.0);
}

RouteStats route_stats(const core::Progress& progress, bool has_workers) {
  const core::Counters& c = progress.counters;
  return {
      .stream = progress.stream,
      .in_flight = has_workers ? progress.in_flight : 0,
      .retrying = c.retrying - (has_workers ? std::min(c.retrying, progress.retries_in_flight) : 0),
      .done = c.done,
      .filtered = c.filtered,
      .dead = c.dead,
      .dropped = c.dropped,
      .skipped = c.skipped,
      .replayed = c.replayed,
      .failures = c.failures,
      .timeouts = c.timeouts,
      .orphaned = c.orphaned,
      .interrupted = c.interrupted,
      .snoozed = c.snoozed,
      .throttled = c.throttled,
      .demoted = c.demoted};
}

/// The routes of which an actor is in a crash loop, or waits to be restarted.
std::set<std::string> restarting_routes(const std::vector<ActorStats>& actors) {
  std::set<std::string> routes;
  for (const ActorStats& actor : actors) {
    if (actor.state == "restarting") routes.insert(actor.route);
  }
  return routes;
}

const char* state_of(const RouteStats& route, const core::Progress& progress, bool runs,
                     bool restarting) {
  if (progress.paused) return "paused";
  if (!runs) return "stopped";
  if (restarting) return "restarting";
  if (progress.outage && route.backlog > 0) return "outage";
  return route.backlog > 0 ? "running" : "idle";
}

void add_claims(Stats& stats, const std::string& route, const core::Progress& progress) {
  progress.each_claim([&](const core::Span& span) {
    for (const core::Seat& seat : progress.seats) {
      const auto node = stats.nodes.find(seat.node);
      if (node == stats.nodes.end() || !seat.has(span.mark.worker.value())) continue;
      node->second.holds[route] += span.count;
    }
  });
}

void add_routes(Stats& stats, store::Store& store, const Topology& topology) {
  const auto saved = store.routes();
  const auto restarting = restarting_routes(stats.actors);
  const auto add = [&](const std::string& name, const std::string& stored_as,
                       const core::Progress& progress, const RouteSpec* spec) {
    const bool runs = stats.running && spec != nullptr;
    RouteStats route = route_stats(progress, runs || (spec != nullptr && spec->pull));
    add_backlog(route, store, stored_as, progress, stats.time);
    add_claims(stats, name, progress);
    route.state = state_of(route, progress, runs, restarting.contains(name));
    route.in_topology = spec != nullptr;
    if (spec != nullptr) std::tie(route.to, route.dead_to) = std::tie(spec->to, spec->dead_to);
    stats.routes[name] = std::move(route);
  };
  for (const auto& [name, spec] : topology.routes) {
    const auto& stored_as = saved.contains(name) ? name : spec.renamed_from;
    const auto at = saved.find(stored_as);
    const StreamStats& stream = stats.streams[spec.from];
    add(name, stored_as,
        at != saved.end() ? at->second : driver::first_progress(spec, {stream.first, stream.last}),
        &spec);
  }
  for (const auto& name : driver::leftover_routes(saved, topology))
    add(name, name, saved.at(name), nullptr);
}

JobStats job_stats(store::Store& store, const std::string& name, const JobSpec& spec,
                   const Stats& stats) {
  const auto state = jobs::load_job(store, name);
  JobStats job{.runs = state.runs, .skipped_runs = state.skipped_runs, .history = state.history};
  if (state.current) job.current_run = jobs::current_run(store, name, state);
  job.state = state.current ? "running" : "idle";
  if (!stats.running) job.state = "stopped";
  if (stats.routes.at(name).state == "paused") job.state = "paused";
  const Time next = core::Schedule{spec}.next_after(
      state.last_slot.value_or(stats.time - spec.every.value_or(Duration{})));
  if (next != core::never) job.next_run = std::max(next, stats.time);
  return job;
}

void add_activity(Stats& stats, const LiveStatus& live) {
  for (const LiveLimit& limit : live.limits) stats.limits[limit.limit].running += limit.running;
  for (const LiveRoute& route : live.routes) {
    const auto at = stats.routes.find(route.route);
    if (at == stats.routes.end() || !route.leads) continue;
    stats.nodes[live.node].leads.push_back(route.route);
    at->second.activity = {.rate = static_cast<double>(route.done_per_hour) / 3600,
                           .latency_p50 = route.latency_p50,
                           .latency_p90 = route.latency_p90,
                           .latency_p99 = route.latency_p99,
                           .waits_for_limit = route.waits_for_limit,
                           .throttled_until = route.throttled_until};
    if (!route.waits_for_limit.empty())
      stats.limits[route.waits_for_limit].waiting.push_back(route.route);
  }
  stats.notices.insert(stats.notices.end(), live.unsaved_notices.begin(),
                       live.unsaved_notices.end());
}

/// A route waits if any of its actors does, on the node that leads it.
void add_store_waits(Stats& stats) {
  for (const ActorStats& actor : stats.actors) {
    if (actor.waits_for_store.empty() || !stats.routes.contains(actor.route)) continue;
    if (stats.nodes.size() > 1 &&
        std::ranges::count(stats.nodes[actor.node].leads, actor.route) == 0)
      continue;
    RouteActivity& activity = stats.routes.at(actor.route).activity;
    activity.waits_for_store = actor.waits_for_store;
    activity.waiting_since = actor.waiting_since;
  }
}

bool is_live(const Presence& runtime) { return runtime.state == store::Node::State::live; }

void add_nodes(Stats& stats, const std::vector<Presence>& runtimes) {
  stats.running = std::any_of(runtimes.begin(), runtimes.end(), is_live);
  for (const Presence& runtime : runtimes) {
    const LiveStatus& status = runtime.status;
    const bool runs = is_live(runtime);
    if (runs && !stats.responsive && (stats.pid == 0 || runtime.responsive)) {
      std::tie(stats.node, stats.pid) = std::tie(status.node, status.pid);
      stats.responsive = runtime.responsive;
    }
    const char* state = runtime.state == store::Node::State::gone ? "stopped" : "silent";
    if (runs) state = runtime.responsive ? "running" : "frozen";
    if (!status.node.empty()) stats.nodes[status.node] = {state, runs ? status.pid : 0};
    if (stats.running && !runs) continue;
    for (const ActorStats& actor : status.actors) {
      stats.actors.push_back(runs ? actor
                                  : ActorStats{actor.path, actor.kind, "stopped", actor.route,
                                               actor.restarts, 0, actor.messages, 0, 0,
                                               actor.last_error});
      stats.actors.back().node = status.node;
    }
  }
}

}  // namespace

Unread unread_of(store::StreamLog& log, const store::Bounds& bounds,
                 const core::Progress& progress) {
  const auto cursor = std::min(
      progress.cursor, driver::divergence_of(log, progress.landmarks).value_or(progress.cursor));
  const auto first_unread = std::clamp(cursor + 1, bounds.first, bounds.last + 1);
  return {.waiting = progress.open_count() + bounds.last + 1 - first_unread,
          .lost = first_unread - std::min(first_unread, cursor + 1),
          .oldest = std::min(progress.first_needed(), first_unread)};
}

Stats collect_stats(store::Store& store, const Topology& topology,
                    const std::vector<Presence>& runtimes) {
  Stats stats{
      .node = topology.node, .time = system::wall_now(), .notices = store.recent_notices(100)};
  add_nodes(stats, runtimes);
  for (const auto& [name, spec] : topology.streams) {
    try {
      const auto summary = store.stream(name).summary();
      stats.streams[name] = {summary.bounds.first, summary.bounds.last, summary.bytes,
                             summary.unreadable, summary.delayed};
    } catch (const store::NewerFormat&) {
      throw;
    } catch (const StoreError& error) {
      stats.streams[name].error = error.what();
    }
  }
  add_routes(stats, store, topology);
  for (const auto& [name, spec] : topology.jobs) {
    stats.streams.erase(topology::job_stream(name));
    stats.jobs[name] = job_stats(store, name, spec, stats);
  }
  for (const auto& [name, limit] : topology.limits) stats.limits[name];
  for (const auto& [name, route] : topology.routes) {
    for (const auto& limit : route.limit) stats.limits[limit].routes.push_back(name);
  }
  for (const Presence& runtime : runtimes) {
    if (is_live(runtime)) add_activity(stats, runtime.status);
  }
  add_store_waits(stats);
  return stats;
}

}  // namespace spillway::inspect
