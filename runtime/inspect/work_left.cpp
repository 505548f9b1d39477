#include "inspect/work_left.hpp"

#include <fmt/format.h>

#include "core/policy.hpp"
#include "inspect/collect.hpp"
#include "jobs/job_state.hpp"
#include "text/units.hpp"

namespace spillway::inspect {
namespace {

/// Empty, unless the route can get no further for events that are damaged.
std::string damage_in_the_way(store::StreamLog& log, const core::Progress& progress) try {
  for (const core::Span& span : progress.open) {
    for (auto next = span.first; next < span.end();) {
      const auto chunks = log.read(next, 1, 1).chunks;
      next = chunks.empty() ? span.end() : chunks.back().landmark.last + 1;
    }
  }
  if (progress.open_count() + progress.counters.aside == 0) log.read(progress.cursor + 1, 1, 1);
  return {};
} catch (const store::Damaged& error) {
  return error.what();
}

}  // namespace

// Work moves from a delay to a stream, to a route, to its outbox and on to another stream. Each is
// read in that order, and the streams again at the end, so that no move can slip between two reads.
WorkLeft work_left(store::Store& store, const Topology& topology,
                   const std::set<std::string>& troubled) {
  std::map<std::string, store::Bounds> before;
  std::vector<std::string> left;
  std::vector<std::string> damaged;
  for (const auto& [name, spec] : topology.streams) {
    store::StreamSummary summary;
    try {
      summary = store.stream(name).summary();
    } catch (const StoreBusy& error) {
      return {error.what()};
    } catch (const StoreError& error) {
      damaged.emplace_back(error.what());
      continue;
    }
    before[name] = summary.bounds;
    if (summary.has_incoming) left.push_back("stream " + name + " has events from SQL to take in");
    if (summary.delayed > 0) {
      left.push_back(
          fmt::format("stream {} has {}", name, text::counted(summary.delayed, "delayed event")));
    }
  }
  const auto saved = store.routes();
  for (const auto& [name, spec] : topology.routes) {
    const auto at = saved.find(name);
    if (at == saved.end() || spec.pull || at->second.paused || !before.contains(spec.from))
      continue;
    const core::Progress& progress = at->second;
    if (const auto damage =
            troubled.contains(name) ? damage_in_the_way(store.stream(spec.from), progress) : "";
        !damage.empty()) {
      damaged.push_back(fmt::format("route {}: {}", name, damage));
      continue;
    }
    if (topology.jobs.contains(name)) {
      if (jobs::load_job(store, name).current) left.push_back("job " + name + " is running");
      continue;
    }
    const Unread unread = unread_of(store.stream(spec.from), before.at(spec.from), progress);
    const auto backlog = unread.waiting + unread.lost + progress.counters.aside;
    if (backlog == 0) continue;
    const Duration max_age = core::Policy{topology, name}.max_age;
    if (progress.outage &&
        system::wall_now() + progress.clock_lead - progress.outage->since > max_age) {
      return {fmt::format(
                  "route {} has been in an outage for longer than its max_age of {}, with {} left",
                  name, text::format_duration(max_age), text::counted(backlog, "event")),
              true};
    }
    left.push_back(fmt::format("route {} has {} left", name, text::counted(backlog, "event")));
  }
  for (const auto& route : store.routes_with_parcels()) {
    left.push_back("route " + route + " has output to deliver");
  }
  for (const auto& [name, bounds] : before) {
    if (left.empty() && store.stream(name).bounds().last != bounds.last) {
      left.push_back("stream " + name + " has new events");
    }
  }
  const bool is_all_damaged = left.empty() && !damaged.empty();
  left.insert(left.end(), damaged.begin(), damaged.end());
  return {fmt::format("{}", fmt::join(left, "; ")), false, is_all_damaged};
}

}  // namespace spillway::inspect
