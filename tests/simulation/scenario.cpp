#include "simulation/scenario.hpp"

#include <fmt/format.h>

#include "topology/resolve.hpp"

namespace spillway::simulation {
namespace {

std::string policy_keys(World& world) {
  const char* order = world.pick({"none", "none", "key", "key", "strict"});
  const int concurrency = world.pick({1, 2, 4});
  const int batch = world.pick({1, 1, 1, 3, 20});
  const int attempts = world.pick({1, 3, 5});
  const char* age = world.pick({"5s", "1m"});
  return fmt::format(
      "order: {}, concurrency: {}, batch: {}, timeout: 2s, retry: {{max_attempts: {}, max_age: {}, "
      "max_orphans: 3, backoff: 200ms, factor: 2, max_backoff: 2s}}",
      order, concurrency, batch, attempts, age);
}

std::string worker_keys(World& world, bool has_limit) {
  std::string keys = policy_keys(world) + ", ";
  keys += world.pick(
      {"handler: h", "exec: [x], kill_grace: 1ms", "serve: [x], kill_grace: 1ms, prefetch: 4"});
  keys += fmt::format(", outage_after: {}", world.pick({"off", "5", "20"}));
  if (has_limit && !world.one_in(4))
    keys += fmt::format(", limit: l, priority: {}", world.below(2));
  return keys;
}

}  // namespace

Scenario::Scenario(World& world)
    : is_shared{world.one_in(2)},
      nodes{is_shared ? 1 + world.below(3) : 1},
      is_calm{world.one_in(4)},
      has_outages{!is_calm && world.one_in(3)},
      steps_clocks{!is_calm && world.one_in(4)},
      revives{!is_calm && world.one_in(4)},
      has_cap{!is_calm && world.one_in(8)},
      usual_time{world.pick<Duration>({20us, 2ms, 40ms})} {
  const std::string limit =
      world.pick({"", "", "", "concurrency: 2", "concurrency: 1, per_key: true",
                  "count: 40, per: 1s", "count: 5, per: 1s, per_key: true"});
  yaml = fmt::format("streams:\n  s: {{key: /k, retention: {{keep: 1s{}}}}}\n",
                     has_cap ? ", max_size: 2KiB" : "");
  yaml += "  a-out: {}\n  b-out: {}\n  j-out: {}\n  a-dead: {}\nroutes:\n";
  yaml += fmt::format("  a: {{from: s, to: a-out, dead_to: a-dead, {}}}\n",
                      worker_keys(world, !limit.empty()));
  if (world.one_in(3)) {
    yaml += fmt::format("  b: {{from: s, to: b-out, match: {{/wanted: [true]}}, {}}}\n",
                        worker_keys(world, !limit.empty()));
  }
  if (world.one_in(5))
    yaml += fmt::format("  p: {{from: s, pull: true, {}}}\n", policy_keys(world));
  if (world.one_in(5)) {
    const char* run_timeout = world.pick({"4s", "1h"});
    yaml += fmt::format(
        "jobs:\n  j: {{every: 10s, run_timeout: {}, list: [x], page: 10, format: json, key: /k, "
        "to: "
        "j-out, {}}}\n",
        run_timeout, worker_keys(world, !limit.empty()));
  }
  if (!limit.empty()) yaml += "limits: {l: {" + limit + "}}\n";
  topology = topology::resolve(Topology::parse(yaml, "/"));
}

Fate Scenario::draw_fate(World& world, std::uint64_t keys) const {
  using enum Fate::Kind;
  Fate fate{.takes = world.up_to(world.one_in(50) ? 1s : usual_time)};
  if (!world.one_in(30)) fate.key = std::to_string(world.below(keys));
  fate.is_wanted = !world.one_in(4);
  if (!world.one_in(20)) return fate;
  fate.kind = world.pick({fails, fails, hangs, rejected, kills_worker, snoozes, throttles});
  if (!is_calm && world.one_in(30)) fate.kind = kills_node;
  const bool is_free = fate.kind == snoozes || fate.kind == throttles;
  const bool lasts =
      fate.kind == rejected || fate.kind == kills_node || (!is_free && world.one_in(2));
  fate.times = lasts ? Fate::always : 2;
  return fate;
}

std::shared_ptr<const Topology> Scenario::reloaded(World& world, const std::string& node) const {
  auto next = std::make_shared<Topology>(topology);
  next->node = node;
  for (auto& [name, route] : next->routes) {
    if (is_calm || route.pull || !world.one_in(4)) continue;
    route.concurrency = world.pick({1, 2, 5});
    route.batch = world.pick({1, 4});
  }
  return next;
}

}  // namespace spillway::simulation
