#pragma once

#include "inspect/live_status.hpp"

namespace spillway::inspect {

/// Joins what is stored with what the runtime says. Its cost does not grow with any backlog.
Stats collect_stats(store::Store& store, const Topology& topology,
                    const std::vector<Presence>& runtimes);

/// A route's unread events, and those that a retention cap took before it could read them.
struct Unread {
  std::uint64_t waiting = 0;
  std::uint64_t lost = 0;
  core::Offset oldest = 0;
};
Unread unread_of(store::StreamLog& log, const store::Bounds& bounds,
                 const core::Progress& progress);

}  // namespace spillway::inspect
