#include "inspect/health.hpp"

#include <fmt/format.h>

#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::inspect {

std::vector<std::string> health_problems(const Topology& topology, const Stats& stats) {
  std::vector<std::string> problems;
  if (!stats.running) problems.emplace_back("the runtime is not running");
  if (stats.running && !stats.responsive) {
    return {fmt::format("the runtime, pid {}, does not answer", stats.pid)};
  }
  for (const auto& [name, node] : stats.nodes) {
    if (node.state != "frozen" && node.state != "silent") continue;
    problems.push_back("node " + name + " does not answer");
  }
  if (!stats.running) return problems;
  for (const auto& [name, spec] : topology.routes) {
    const RouteStats& route = stats.routes.at(name);
    if (lag_of(route) > spec.max_lag) {
      problems.push_back(fmt::format("route {} lags by {}, past its max_lag of {}", name,
                                     text::format_duration(lag_of(route)),
                                     text::format_duration(spec.max_lag)));
    }
    if (route.state == "outage") problems.push_back("route " + name + " is in an outage");
  }
  for (const auto& [name, stream] : stats.streams) {
    if (!stream.error.empty()) problems.push_back(stream.error);
  }
  for (const ActorStats& actor : stats.actors) {
    if (!actor.waits_for_store.empty() &&
        stats.time - actor.waiting_since > std::chrono::seconds{5}) {
      problems.push_back(
          fmt::format("{} waits for the store: {}", actor.path, actor.waits_for_store));
    }
    if (actor.state != "restarting" || actor.crashes_in_a_row < 2) continue;
    problems.push_back(
        fmt::format("{} is crash-looping: {}", actor.path, text::excerpt(actor.last_error, 200)));
  }
  return problems;
}

}  // namespace spillway::inspect
