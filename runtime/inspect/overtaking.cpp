#include "inspect/overtaking.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ledger.hpp"
#include "driver/dead_letters.hpp"
#include "driver/drain.hpp"
#include "topology/resolve.hpp"

namespace spillway::inspect {
namespace {

bool is_open(const core::Progress& progress, core::Offset offset) {
  return std::any_of(progress.open.begin(), progress.open.end(), [&](const core::Span& span) {
    return span.first <= offset && offset < span.end();
  });
}

}  // namespace

std::string overtaken_warning(store::Store& store, const Topology& topology,
                              const std::string& route, const DeadFilter& filter) {
  topology::route_named(topology, route);
  const core::Policy policy{topology, route};
  store::RouteStore& state = store.route(route);
  const auto progress = state.progress();
  if (policy.order == Order::none || !progress) return {};

  // The first of each key that is to be retried. One example is enough, so the search is bounded.
  std::map<std::string, core::Offset, std::less<>> earliest;
  core::Offset from = progress->cursor + 1;
  for (driver::DeadScan scan{state, *progress, filter};
       !scan.at_end() && earliest.size() < 100'000;) {
    for (const auto& dead : scan.next_page()) {
      if (policy.sequence_of(dead.row.key).empty()) continue;
      earliest.emplace(policy.sequence_of(dead.row.key), core::offset_of(dead.row.position));
      from = std::min(from, core::offset_of(dead.row.position));
    }
  }
  driver::Filter match{policy.spec};
  bool is_certain = true;
  while (from <= progress->cursor) {
    const auto slice = driver::read_slice(store.stream(policy.spec.from), {from, 10'000}, match);
    is_certain = is_certain && slice.from == from;
    if (slice.through < from) break;
    for (const core::SliceEvent& event : slice.events) {
      const auto dead = earliest.find(policy.sequence_of(event.key));
      if (dead == earliest.end() || event.offset <= dead->second || event.offset > progress->cursor)
        continue;
      const auto position = core::position_of(progress->generation, event.offset);
      const auto died = state.dead_from(position, 1);
      const bool is_dead = !died.empty() && died[0].row.position == position;
      if (is_dead || is_open(*progress, event.offset) || state.row(position)) continue;
      return fmt::format(
          "out of order: later events of the same key have already run, such as {} after {}",
          core::event_id(policy.spec.from, position),
          core::event_id(policy.spec.from, dead->second));
    }
    from = slice.through + 1;
  }
  return is_certain ? ""
                    : "out of order: later events of the same key may have run; the stream no "
                      "longer has them";
}

}  // namespace spillway::inspect
