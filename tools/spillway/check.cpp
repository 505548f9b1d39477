#include <fmt/format.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "common/terminal.hpp"
#include "core/policy.hpp"
#include "core/schedule.hpp"
#include "driver/route_setup.hpp"
#include "text/units.hpp"
#include "tools/spillway/commands.hpp"
#include "topology/schema.hpp"

namespace spillway::tools {
namespace {

struct CheckArguments {
  std::string topology;
  bool json = false;
  std::string now;

  void declare(CLI::App& command) {
    command.add_flag("--json", json, "Print JSON");
    command.add_option("--now", now, "Print the runs of jobs that follow this time");
  }
};

/// What `check` says, as tables and as JSON.
struct Findings {
  std::string text;
  boost::json::object json;
};

void check_routes(const Topology& topology, Findings& findings) {
  Table table{{"ROUTE", "FROM", "ORDER", "WORKERS", "ONE BAD EVENT CAN HOLD"}};
  auto& json = findings.json["routes"].emplace_object();
  for (const auto& [name, spec] : topology.routes) {
    const core::Policy policy{topology, name};
    auto [worker, blocked] = core::worst_hold(policy);
    if (const auto job = topology.jobs.find(name); job != topology.jobs.end()) {
      blocked = std::min(blocked, job->second.run_timeout + spec.kill_grace);
    }
    const auto order = static_cast<std::size_t>(policy.order);
    const std::array holds{
        fmt::format("one worker, for up to {} at a time; it is a dead letter within {}",
                    text::format_duration(worker), text::format_duration(blocked)),
        "its key, for up to " + text::format_duration(blocked),
        "the whole route, for up to " + text::format_duration(blocked)};
    const char* order_name = topology::choices(policy.order).at(order);
    table.add({name, spec.from, order_name, std::to_string(policy.workers), holds.at(order)});
    json[name] = {{"from", spec.from},
                  {"order", order_name},
                  {"workers", policy.workers},
                  {"holds_worker_seconds", text::seconds_of(worker)},
                  {"dead_within_seconds", text::seconds_of(blocked)}};
  }
  if (table.size() > 0) findings.text += '\n' + table.text();
}

void check_limits(const Topology& topology, Findings& findings) {
  Table table{{"LIMIT", "RATE", "CONCURRENCY", "SCOPE"}};
  auto& json = findings.json["limits"].emplace_object();
  for (const auto& [name, limit] : topology.limits) {
    std::vector<std::string> users;
    for (const auto& [route, spec] : topology.routes) {
      if (std::count(spec.limit.begin(), spec.limit.end(), name) > 0) users.push_back(route);
    }
    const auto rate = limit.count && limit.per
                          ? fmt::format("{} {}per {}", *limit.count,
                                        limit.cost.empty() ? "" : "of " + limit.cost + ' ',
                                        text::format_duration(*limit.per))
                          : "";
    const auto scope = users.empty()
                           ? "no route uses it"
                           : fmt::format("{}, shared by {}",
                                         limit.per_key ? "a budget for each key" : "one budget",
                                         fmt::join(users, ", "));
    table.add({name, rate, limit.concurrency ? std::to_string(*limit.concurrency) : "", scope});
    json[name] = {{"rate", rate},
                  {"scope", scope},
                  {"routes", boost::json::array(users.begin(), users.end())}};
  }
  if (table.size() > 0) findings.text += '\n' + table.text();
}

void check_jobs(const Topology& topology, Time now, Findings& findings) {
  Table table{{"JOB", "SCHEDULE", "NEXT RUNS"}};
  auto& json = findings.json["jobs"].emplace_object();
  for (const auto& [name, job] : topology.jobs) {
    const core::Schedule schedule{job};
    std::vector<std::string> runs;
    for (Time slot = now; runs.size() < 3 && (slot = schedule.next_after(slot)) != core::never;) {
      runs.push_back(text::format_time(slot));
    }
    std::string when = job.schedule.empty() ? "by hand" : job.schedule + " (" + job.timezone + ')';
    if (job.every) when = "at the first start, and every " + text::format_duration(*job.every);
    table.add({name, when, fmt::format("{}", fmt::join(runs, ", "))});
    json[name] = {{"schedule", when}, {"next_runs", boost::json::array(runs.begin(), runs.end())}};
  }
  if (table.size() > 0) findings.text += '\n' + table.text();
}

int check(const CheckArguments& arguments) {
  const Session session{arguments.topology};
  const Topology& topology = session.topology;
  const auto saved = session.store->routes();
  for (const auto& [name, spec] : topology.routes)
    driver::check_against_state(saved, topology, name);

  Findings findings{arguments.topology + " is valid.\n", {{"valid", true}}};
  check_routes(topology, findings);
  check_limits(topology, findings);
  check_jobs(topology, arguments.now.empty() ? system::wall_now() : parse_moment(arguments.now),
             findings);
  const auto leftover = driver::leftover_routes(saved, topology);
  findings.json["leftover_routes"] = boost::json::array(leftover.begin(), leftover.end());
  for (const auto& name : leftover) {
    findings.text += fmt::format(
        "\nRoute {} is no longer in the file. Its state is kept until `spillway forget`.\n", name);
  }
  print(arguments.json ? boost::json::serialize(findings.json) + '\n' : findings.text);
  return exit_ok;
}

}  // namespace

void add_check(Commands& commands) {
  commands.add(commands.app(), "check",
               "Validate a topology, and say how long a bad event can hold each route",
               "spillway check sync.yaml", check);
}

}  // namespace spillway::tools
