#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/codec.hpp"
#include "core/policy.hpp"
#include "core/position.hpp"

namespace spillway::core {

/// What is known about an unsettled event beyond its own failures.
struct Mark {
  std::optional<std::uint32_t> worker;  ///< The slot that has claimed it.
  std::uint32_t batch_limit = 0;        ///< It was in a batch that failed; 0 is no limit.
  std::uint8_t crashes = 0;             ///< Crashes of the runtime that it may have caused.
  bool alone = false;                   ///< It needs a worker to itself.

  bool operator==(const Mark&) const = default;
};
inline auto members(Mark& m) { return std::tie(m.worker, m.batch_limit, m.crashes, m.alone); }

/// Consecutive events with the same mark.
struct Span {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  Mark mark;

  [[nodiscard]] std::uint64_t end() const { return first + count; }
};
inline auto members(Span& s) { return std::tie(s.first, s.count, s.mark); }

/// A stored chunk that the route has read. If its stamp changes, the stream was replaced.
struct Landmark {
  Offset last = 0;
  std::uint64_t stamp = 0;
};
inline auto members(Landmark& l) { return std::tie(l.last, l.stamp); }

struct Counters {
  // Events.
  std::uint64_t done = 0, filtered = 0, dead = 0, dropped = 0, skipped = 0, replayed = 0;
  std::uint64_t aside = 0;     ///< Unsettled events that have a row.
  std::uint64_t retrying = 0;  ///< Those of them that have a history.
  std::uint64_t demoted = 0;   ///< Like `dead`, but it never falls.
  // Attempts.
  std::uint64_t failures = 0, timeouts = 0, orphaned = 0, interrupted = 0, snoozed = 0;
  std::uint64_t throttled = 0;
};
inline auto members(Counters& c) {
  return std::tie(c.done, c.filtered, c.dead, c.dropped, c.skipped, c.replayed, c.aside, c.retrying,
                  c.demoted, c.failures, c.timeouts, c.orphaned, c.interrupted, c.snoozed,
                  c.throttled);
}

struct OutageState {
  Time since;
  Time next_probe;
  std::uint32_t probes = 0;
};
inline auto members(OutageState& o) { return std::tie(o.since, o.next_probe, o.probes); }

/// What a pull consumer holds. Its events are those claimed by its slot.
struct Delivery {
  std::uint64_t id = 0;
  std::uint32_t slot = 0;
  Time first_handed;
  Time handed;
  Time deadline;
  std::vector<Attempt> lapses;  ///< The times before this one that it went unacknowledged.
};
inline auto members(Delivery& d) {
  return std::tie(d.id, d.slot, d.first_handed, d.handed, d.deadline, d.lapses);
}

/// The slots that a route has given to the workers of one node.
struct Seat {
  std::string node;
  std::uint64_t session = 0;  ///< One life of that node.
  std::uint64_t station = 0;  ///< One life of the route there. Later ones have higher numbers.
  std::uint32_t first_slot = 0;
  std::uint32_t slots = 0;
  std::uint64_t heard = 0;  ///< The number of its last bulletin that was applied.

  [[nodiscard]] bool has(std::uint32_t slot) const { return slot - first_slot < slots; }
};
inline auto members(Seat& s) {
  return std::tie(s.node, s.session, s.station, s.first_slot, s.slots, s.heard);
}

/// All of a route's state but its rows. Every commit replaces it whole.
struct Progress {
  std::string stream;
  std::uint32_t generation = 0;
  Offset cursor = 0;              ///< The last offset taken in.
  std::vector<Span> open;         ///< Offsets up to the cursor that are unsettled and have no row.
  std::vector<Span> marked_rows;  ///< Positions of the rows that have a mark.
  std::vector<Landmark> landmarks;
  Counters counters;
  std::uint64_t in_flight = 0;
  std::uint64_t retries_in_flight = 0;
  Laning laning = Laning::none;  ///< What the rows are laid out for.
  bool paused = false;
  std::optional<OutageState> outage;
  Time committed;         ///< On the route's clock.
  Duration clock_lead{};  ///< How far the route's clock was ahead of the wall's.
  std::vector<Delivery> deliveries;
  std::uint64_t last_delivery = 0;
  std::vector<Seat> seats;

  /// The first offset that the route still needs from its stream.
  [[nodiscard]] Offset first_needed() const { return open.empty() ? cursor + 1 : open[0].first; }

  [[nodiscard]] std::uint64_t open_count() const {
    std::uint64_t count = 0;
    for (const Span& span : open) count += span.count;
    return count;
  }

  /// Calls `visit` with each span that a worker has claimed.
  template <class Visit>
  void each_claim(Visit visit) const {
    for (const auto* spans : {&open, &marked_rows}) {
      for (const Span& span : *spans) {
        if (span.mark.worker) visit(span);
      }
    }
  }
};
inline auto members(Progress& p) {
  return std::tie(p.stream, p.generation, p.cursor, p.open, p.marked_rows, p.landmarks, p.counters,
                  p.in_flight, p.retries_in_flight, p.laning, p.paused, p.outage, p.committed,
                  p.clock_lead, p.deliveries, p.last_delivery, p.seats);
}

}  // namespace spillway::core
