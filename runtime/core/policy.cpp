#include "core/policy.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/retry.hpp"

namespace spillway::core {
namespace {

using namespace std::chrono_literals;

Duration default_timeout(const RouteSpec& spec) {
  if (spec.pull) return 90s;
  return std::max<Duration>(10min, spec.idle_timeout.value_or(0s) * 2 + 30s);
}

}  // namespace

Policy::Policy(const Topology& topology, std::string route_name)
    : name{std::move(route_name)},
      spec{topology.routes.at(name)},
      stream{topology.streams.at(spec.from)},
      order{spec.order.value_or(stream.key.empty() ? Order::none : Order::key)},
      timeout{spec.timeout.value_or(default_timeout(spec))},
      max_age{spec.retry.max_age.value_or(std::max<Duration>(1h, timeout * 3))},
      workers{order == Order::strict ? 1 : spec.concurrency},
      attempts_per_worker{std::max(spec.prefetch, spec.multiplex)} {
  // A consumer that is down takes nothing, so it spends nothing.
  if (spec.pull) spec.outage_after = 0;
  const auto per_key = [&](const std::string& limit) { return topology.limits.at(limit).per_key; };
  if (order == Order::strict) {
    laning = Laning::single;
  } else if (order == Order::key) {
    laning = Laning::ordered_keys;
  } else if (std::any_of(spec.limit.begin(), spec.limit.end(), per_key)) {
    laning = Laning::limited_keys;
  }
}

WorstHold worst_hold(const Policy& policy) {
  const RetrySpec& retry = policy.spec.retry;
  const bool has_child = !policy.spec.exec.empty() || !policy.spec.serve.empty();
  const Duration attempt = policy.timeout + (has_child ? policy.spec.kill_grace : 0s);

  // The last attempt may start just inside the age limit, and deaths spend a budget of their own.
  const Duration by_age = policy.max_age + attempt;
  Duration by_count = attempt;
  for (std::uint32_t failures = 1; failures < retry.max_attempts && by_count < by_age; ++failures) {
    by_count += backoff_after(retry, failures, 1) + attempt;
  }
  const Duration deaths = policy.spec.pull ? 0s : attempt * (retry.max_orphans - 1);
  const Duration alone = std::min(by_count, by_age);

  // Shared failures charge nobody until the event runs alone.
  const auto halvings = std::bit_width(policy.spec.batch - 1);
  Duration shared = attempt * (halvings + (policy.attempts_per_worker > 1 ? 1 : 0));
  if (policy.spec.pull) shared = alone * halvings;
  return {attempt, shared + deaths + alone};
}

}  // namespace spillway::core
