#include "inspect/metrics.hpp"

#include <fmt/format.h>

#include <functional>

#include "text/units.hpp"

namespace spillway::inspect {
namespace {

using text::seconds_of;

/// Writes metrics that have one value for each of the same things.
template <class Item>
struct Families {
  std::string& out;
  const char* label;
  const std::map<std::string, Item>& items;

  template <class Value>
  void add(std::string_view name, const char* help, Value value) const {
    out += fmt::format("# HELP spillway_{0}_{1} {2}\n# TYPE spillway_{0}_{1} {3}\n", label, name,
                       help, name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& [key, item] : items) {
      out += fmt::format("spillway_{0}_{1}{{{0}{2}=\"{3}\"}} {4}\n", label, name,
                         std::string_view{label} == "job" ? "_name" : "",  // Prometheus sets `job`.
                         key, std::invoke(value, item));
    }
  }
};

void add_routes(std::string& out, const Stats& stats) {
  using R = RouteStats;
  const Families<R> routes{out, "route", stats.routes};
  routes.add("backlog", "Events that are waiting, in flight or retrying.", &R::backlog);
  routes.add("in_flight", "Events that workers are on.", &R::in_flight);
  routes.add("retrying", "Events that wait for another attempt.", &R::retrying);
  routes.add("dead", "Dead letters that are kept.", &R::dead);
  routes.add("lag_seconds", "The age of the oldest unsettled event.", &R::lag_seconds);
  routes.add("done_total", "Events that succeeded.", &R::done);
  routes.add("filtered_total", "Events that match left out.", &R::filtered);
  routes.add("demoted_total", "Events that became dead letters.", &R::demoted);
  routes.add("dropped_total", "Dead letters that a person dropped.", &R::dropped);
  routes.add("skipped_total", "Events that a retention cap or a seek skipped.", &R::skipped);
  routes.add("failures_total", "Attempts that failed, timed out or were rejected.", &R::failures);
  routes.add("timeouts_total", "Attempts that timed out.", &R::timeouts);
  routes.add("orphaned_total", "Attempts whose worker died.", &R::orphaned);
  routes.add("interrupted_total", "Attempts that were ended at no cost.", &R::interrupted);
  routes.add("throttled_total", "Attempts that were throttled.", &R::throttled);
  routes.add("latency_median_seconds", "From publish to done, over the last minute.",
             [](const R& r) { return seconds_of(r.activity.latency_p50); });
  routes.add("latency_p99_seconds", "Its 99th percentile.",
             [](const R& r) { return seconds_of(r.activity.latency_p99); });
  for (const std::string state : {"paused", "outage", "restarting"}) {
    routes.add(state, "1 if the route is in this state.",
               [&](const R& r) { return r.state == state ? 1 : 0; });
  }
}

}  // namespace

std::string metrics_of(const Stats& stats) {
  std::string out;
  add_routes(out, stats);

  const Families<StreamStats> streams{out, "stream", stats.streams};
  streams.add("events_total", "Events that were ever stored.", &StreamStats::last);
  streams.add("size_bytes", "The size of the events that are kept.", &StreamStats::bytes);
  streams.add("delayed", "Events that are not due yet.", &StreamStats::delayed);
  streams.add("unreadable", "Lines that were no valid event.", &StreamStats::unreadable);

  const Families<JobStats> jobs{out, "job", stats.jobs};
  jobs.add("runs_total", "Runs that have ended.", &JobStats::runs);
  jobs.add("skipped_runs_total", "Ticks that came during a run.", &JobStats::skipped_runs);
  jobs.add("running", "1 during a run.",
           [](const JobStats& job) { return job.current_run ? 1 : 0; });
  jobs.add("last_run_failed", "1 if the last run stalled, failed or timed out.",
           [](const JobStats& job) {
             return !job.history.empty() && job.history.back().outcome != "done" ? 1 : 0;
           });

  const Families<LimitStats> limits{out, "limit", stats.limits};
  limits.add("running", "Attempts that run under the limit.", &LimitStats::running);
  limits.add("waiting_routes", "Routes that wait for it.",
             [](const LimitStats& limit) { return limit.waiting.size(); });

  std::map<std::string, ActorStats> by_path;
  for (const ActorStats& actor : stats.actors) by_path[actor.path].restarts += actor.restarts;
  const Families<ActorStats> actors{out, "actor", by_path};
  actors.add("restarts_total", "Restarts since the runtime started, over all nodes.",
             &ActorStats::restarts);
  return out;
}

}  // namespace spillway::inspect
