#pragma once

#include <algorithm>

#include "core/changes.hpp"
#include "core/progress.hpp"

namespace spillway::core {

struct RowCounts {
  std::uint64_t aside = 0;
  std::uint64_t retrying = 0;
};

struct Sought {
  std::uint64_t skipped = 0;
  std::uint64_t replayed = 0;
};

/// Makes the backlog exactly the stream from `target` on. `later` counts the rows from `target` on,
/// which are read again, and `discarded` all the rows that the caller deletes, those included.
inline Sought seek(Progress& progress, Offset target, RowCounts later, RowCounts discarded) {
  std::uint64_t open_before = 0;
  for (const Span& span : progress.open) {
    open_before += std::min(span.end(), target) - std::min(span.first, target);
  }
  Sought sought{.skipped = open_before + discarded.aside - later.aside};
  if (target > progress.cursor) {
    sought.skipped += target - 1 - progress.cursor;
  } else {
    const auto unsettled = progress.open_count() - open_before + later.aside;
    sought.replayed = progress.cursor + 1 - target - unsettled;
  }
  Counters& counters = progress.counters;
  counters.skipped += sought.skipped;
  counters.replayed += sought.replayed;
  counters.aside -= discarded.aside;
  counters.retrying -= discarded.retrying;
  ++progress.generation;
  progress.cursor = target - 1;
  progress.open.clear();
  progress.marked_rows.clear();
  progress.deliveries.clear();
  progress.outage.reset();
  progress.in_flight = progress.retries_in_flight = 0;
  return sought;
}

/// Makes a dead letter of a row that has been tried, when no more retries can come.
inline void bury_if_failed(Row row, Progress& progress, Changes& changes, Now now) {
  if (!row.history || row.history->attempts.empty()) return;
  std::string error = row.history->attempts.back().error;
  changes.erase.push_back(row.position);
  changes.put_dead.push_back({std::move(row), Reason::age, now.wall, std::move(error)});
  changes.needs_sync = true;
  Counters& counters = progress.counters;
  --counters.aside;
  --counters.retrying;
  ++counters.dead;
  ++counters.demoted;
}

}  // namespace spillway::core
