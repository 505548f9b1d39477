#include "tools/actor-stats/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "common/terminal.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::tools {
namespace {

using std::to_string;

std::string span_or_none(Duration duration) {
  return duration > Duration::zero() ? text::format_duration(duration) : "";
}

Table route_table(const Stats& stats) {
  Table table{{"ROUTE", "STATE", "BACKLOG", "IN FLIGHT", "RETRYING", "DONE", "DEAD", "FAILURES",
               "TIMEOUTS", "ORPHANED", "RATE", "LAG", "P50", "P99"}};
  for (const auto& [name, r] : stats.routes) {
    table.add({r.in_topology ? name : name + " (not in the file)", r.state, to_string(r.backlog),
               to_string(r.in_flight), to_string(r.retrying), to_string(r.done), to_string(r.dead),
               to_string(r.failures), to_string(r.timeouts), to_string(r.orphaned),
               r.activity.rate > 0
                   ? fmt::format("{:.{}f}/s", r.activity.rate, r.activity.rate < 10 ? 1 : 0)
                   : "",
               span_or_none(Duration{std::llround(r.lag_seconds * 1e6)}),
               span_or_none(r.activity.latency_p50), span_or_none(r.activity.latency_p99)});
  }
  return table;
}

Table stream_table(const Stats& stats) {
  Table table{{"STREAM", "FIRST", "LAST", "SIZE", "DELAYED", "UNREADABLE"}};
  for (const auto& [name, s] : stats.streams) {
    table.add({name, to_string(s.first), to_string(s.last), text::format_size(s.bytes),
               to_string(s.delayed), s.error.empty() ? to_string(s.unreadable) : s.error});
  }
  return table;
}

std::string describe(const JobRun& run, Time now) {
  return fmt::format(
      "{} {}: {}, {} done, {} dead", run.ended ? run.outcome : "running for",
      text::format_duration(now - run.ended.value_or(run.started)) + (run.ended ? " ago" : ""),
      text::counted(run.pages, "page"), run.done, run.dead);
}

Table job_table(const Stats& stats) {
  Table table{{"JOB", "STATE", "RUNS", "SKIPPED", "NEXT RUN", "LATEST RUNS"}};
  for (const auto& [name, job] : stats.jobs) {
    std::vector<std::string> runs;
    if (job.current_run) runs.push_back(describe(*job.current_run, stats.time));
    for (auto run = job.history.rbegin(); run != job.history.rend() && runs.size() < 2; ++run) {
      runs.push_back(describe(*run, stats.time));
    }
    table.add({name, job.state, to_string(job.runs), to_string(job.skipped_runs),
               job.next_run ? text::format_time(*job.next_run) : "",
               fmt::format("{}", fmt::join(runs, "; "))});
  }
  return table;
}

Table limit_table(const Stats& stats) {
  Table table{{"LIMIT", "RUNNING", "ROUTES", "WAITING"}};
  for (const auto& [name, limit] : stats.limits) {
    table.add({name, to_string(limit.running), fmt::format("{}", fmt::join(limit.routes, ", ")),
               fmt::format("{}", fmt::join(limit.waiting, ", "))});
  }
  return table;
}

Table node_table(const Stats& stats) {
  Table table{{"NODE", "STATE", "PID", "LEADS", "HOLDS"}};
  if (stats.nodes.size() < 2) return table;
  for (const auto& [name, node] : stats.nodes) {
    std::vector<std::string> held;
    for (const auto& [route, count] : node.holds)
      held.push_back(fmt::format("{} of {}", count, route));
    table.add({name, node.state, node.pid == 0 ? "" : to_string(node.pid),
               fmt::format("{}", fmt::join(node.leads, ", ")),
               fmt::format("{}", fmt::join(held, ", "))});
  }
  return table;
}

Table actor_table(const Stats& stats) {
  Table table{{"ACTOR", "KIND", "STATE", "RESTARTS", "BACKOFF", "MESSAGES", "MAILBOX", "PID", "ON",
               "LAST ERROR"}};
  for (const ActorStats& a : stats.actors) {
    const auto depth = static_cast<std::size_t>(std::count(a.path.begin(), a.path.end(), '/'));
    const auto place = depth == 0 && stats.nodes.size() > 1 ? " on " + a.node : "";
    table.add({std::string(depth * 2, ' ') + a.path.substr(a.path.rfind('/') + 1) + place, a.kind,
               a.state, to_string(a.restarts),
               span_or_none(a.restart_at.value_or(stats.time) - stats.time), to_string(a.messages),
               to_string(a.mailbox), a.pid == 0 ? "" : to_string(a.pid),
               a.since ? a.event + " for " + text::format_duration(stats.time - *a.since) : "",
               text::excerpt(a.last_error, 80)});
  }
  return table;
}

Table notice_table(const Stats& stats) {
  Table table{{"NOTICE", "TIME", "ROUTE", "MESSAGE"}};
  for (const Notice& n :
       std::span{stats.notices}.last(std::min<std::size_t>(stats.notices.size(), 8))) {
    table.add({n.kind, text::format_time(n.time), n.route, text::excerpt(n.message, 140)});
  }
  return table;
}

}  // namespace

std::string explanation_of(const Stats& stats, const std::string& name,
                           const std::vector<inspect::Hindrance>& hindrances) {
  const RouteStats& route = stats.routes.at(name);
  std::string out = fmt::format("Route {} ({}) has a backlog of {}, and {}.\n", name,
                                coloured_state(route.state, route.state), route.backlog,
                                text::counted(route.dead, "dead letter"));
  for (const inspect::Hindrance& hindrance : hindrances) {
    out += "\nHeld by: " + text::printable(hindrance.what) + '\n';
    const auto since = hindrance.since
                           ? fmt::format("{}, {} ago", text::format_time(*hindrance.since),
                                         text::format_duration(stats.time - *hindrance.since))
                           : "";
    for (const auto& [label, value] : {std::pair{"Since", since},
                                       {"Last error", hindrance.last_error},
                                       {"By itself", hindrance.clears},
                                       {"Now", hindrance.command}}) {
      if (!value.empty())
        out += fmt::format("  {:<12}{}\n", std::string{label} + ':', text::excerpt(value, 1000));
    }
  }
  return out;
}

std::string tables_of(const Stats& stats) {
  std::string out = "The runtime is not running.\n";
  if (stats.running) {
    out = fmt::format("The runtime is running as pid {} on {}{}.\n", stats.pid,
                      text::printable(stats.node),
                      stats.responsive ? "" : ", but does not answer; its actors are as last seen");
  }
  if (stats.running && stats.nodes.size() > 1) {
    const auto runs = [](const auto& node) { return node.second.state == "running"; };
    out = fmt::format("Running on {} of {} nodes.\n",
                      std::count_if(stats.nodes.begin(), stats.nodes.end(), runs),
                      stats.nodes.size());
  }
  for (const auto table_of :
       {node_table, route_table, stream_table, job_table, limit_table, actor_table, notice_table}) {
    const Table table = table_of(stats);
    if (table.size() > 0) out += '\n' + table.text();
  }
  return out;
}

}  // namespace spillway::tools
