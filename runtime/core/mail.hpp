#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/permits.hpp"
#include "core/work.hpp"

// What passes between the node that leads a route and the nodes that work on it, itself included.
// Slots are numbered from 0 on each node.
namespace spillway::core {

/// What a node's workers have to say. The lead applies each once, in order.
struct Bulletin {
  std::string node;
  std::uint64_t session = 0;
  std::uint64_t station = 0;
  std::uint64_t number = 0;  ///< From 1.
  std::uint32_t slots = 0;
  std::vector<Report> reports;
  std::vector<std::uint32_t> open;  ///< The slots that take work, after those reports.
};

/// What a node's workers must do.
struct Dispatch {
  std::uint64_t station = 0;
  std::uint64_t heard = 0;  ///< The last of that station's bulletins that the lead knew of.
  std::vector<Assignment> assignments;
  bool recall = false;     ///< Hand back what has not started.
  bool interrupt = false;  ///< And end what has.
  std::optional<std::uint32_t> interrupt_slot;
  std::optional<Validity> validity;  ///< Set if a rate applies.
  bool roll_call = false;            ///< A new lead asks which slots are open.

  [[nodiscard]] bool empty() const {
    return assignments.empty() && !recall && !interrupt && !interrupt_slot && !roll_call;
  }
};

/// Which sessions held a lease at one moment.
struct Roster {
  std::vector<std::uint64_t> live;
  std::uint64_t newest = 0;  ///< Later ones began after that moment.

  [[nodiscard]] bool has_ended(std::uint64_t session) const {
    return session <= newest && std::find(live.begin(), live.end(), session) == live.end();
  }
  bool operator==(const Roster&) const = default;
};

inline auto members(Validity& v) { return std::tie(v.granted, v.start_by, v.on_time_by); }
inline auto members(Ticket& t) { return std::tie(t.serial, t.index, t.position); }
inline auto members(Task& t) {
  return std::tie(t.ticket, t.offset, t.key, t.data, t.attempt, t.opens_attempt);
}
inline auto members(Assignment& a) { return std::tie(a.slot, a.tasks); }
inline auto members(Trouble& t) { return std::tie(t.attempt, t.after, t.suspects, t.earlier); }
inline auto members(Result& r) { return std::tie(r.ticket, r.started, r.trouble, r.output_size); }
inline auto members(Report& r) {
  return std::tie(r.slot, r.results, r.output.packed, r.busy, r.delay, r.stalled, r.closed);
}
inline auto members(Bulletin& b) {
  return std::tie(b.node, b.session, b.station, b.number, b.slots, b.reports, b.open);
}
inline auto members(Dispatch& d) {
  return std::tie(d.station, d.heard, d.assignments, d.recall, d.interrupt, d.interrupt_slot,
                  d.validity, d.roll_call);
}

}  // namespace spillway::core
