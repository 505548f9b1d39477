// Spillway, through its C++ API. The route is `r`, and its handler `count`.

#include <fmt/format.h>

#include <spillway/runtime.hpp>

#include "probe.hpp"

namespace spillway::bench {
namespace {

std::uint64_t done_by(Runtime& runtime) { return runtime.stats().routes.at("r").done; }

}  // namespace

// A route with `to` passes each event on. On one with `dead_to`, one event in a hundred always
// fails.
void through_handler(const Load& load) {
  Runtime runtime{Topology::load(load.target)};
  const RouteSpec route = runtime.topology()->routes.at("r");
  const bool has_poison = !route.dead_to.empty();
  runtime.handle("count", [&](const Event& event, const std::stop_token& /*stop*/) {
    if (has_poison && event.offset % 100 == 0) return Outcome::failed("poison");
    return route.to.empty() ? Outcome::done() : Outcome::done({event.data});
  });
  runtime.start();
  const auto healthy = load.events.size() - (has_poison ? load.events.size() / 100 : 0);
  const double rate = rate_of(load, [&] {
    produce(load, load.batch_size(),
            [&](std::size_t, Batch batch) { runtime.publish("s", batch); });
    for (system::Deadline deadline{std::chrono::minutes{5}};
         has_poison && done_by(runtime) < healthy && deadline.pause();) {
    }
    require(has_poison || runtime.wait_idle(), "it did not finish");
  });
  require(done_by(runtime) == healthy, "events were lost or repeated");
  require(route.to.empty() || runtime.stats().streams.at(route.to).last == healthy,
          "output was lost");
  fmt::print(R"({{"both":{}}})",
             rate * static_cast<double>(healthy) / static_cast<double>(load.events.size()));
}

void singly_to_handler(const Load& load) {
  Runtime runtime{Topology::load(load.target)};
  const double rate = rate_of(load, [&] {
    produce(load, 1, [&](std::size_t, Batch one) { runtime.publish("s", one[0]); });
  });
  require(runtime.stats().streams.at("s").last == load.events.size(), "events were lost");
  fmt::print(R"({{"publish":{}}})", rate);
}

void wake_handler(const Load& load) {
  Stopwatch stopwatch;
  Runtime runtime{Topology::load(load.target)};
  runtime.handle("count", [&](const Event& /*event*/, const std::stop_token& /*stop*/) {
    stopwatch.arrived();
    return Outcome::done();
  });
  runtime.start();
  stopwatch.run(load, [&](const std::string& event) { runtime.publish("s", event); });
}

void through_limit(const Load& load) {
  const std::size_t count = load.events.size();
  std::vector<system::Instant> starts(count);
  Runtime runtime{Topology::load(load.target)};
  runtime.handle("count", [&](const Event& event, const std::stop_token& /*stop*/) {
    starts.at(event.offset - 1) = system::steady_now();
    return Outcome::done();
  });
  runtime.publish("s", load.events);
  runtime.start();
  require(runtime.wait_idle() && done_by(runtime) == count, "events were lost");
  std::sort(starts.begin(), starts.end());
  std::ptrdiff_t fullest = 0;
  for (auto start = starts.begin(); start != starts.end(); ++start) {
    fullest = std::max(
        fullest, std::lower_bound(start, starts.end(), *start + std::chrono::seconds{1}) - start);
  }
  const double seconds = std::chrono::duration<double>{starts.back() - starts.front()}.count();
  fmt::print(R"({{"rate":{},"fullest_second":{}}})", static_cast<double>(count - 1) / seconds,
             fullest);
}

}  // namespace spillway::bench
