#pragma once

#include <array>
#include <map>
#include <string>

#include "core/changes.hpp"
#include "core/window.hpp"

namespace spillway::core {

/// Moves events between memory, rows and dead letters, and keeps the counters true meanwhile.
class Ledger {
 public:
  Ledger(const Policy& policy, Progress& progress, Window& window);

  /// The entry's history, which begins now if it has none. It must then be stored or buried.
  History& history_of(Entry& entry);

  /// Writes the entry's row. It stays in memory.
  void store(Entry& entry, std::optional<std::string> lane);
  /// Forgets an event that is done.
  void settle(Entry& entry);
  /// Makes an event a dead letter, and forgets it.
  void bury(Entry& entry, Reason reason, Now now);
  void revive(Row row);
  void drop(Position position);

  void set_gate(std::string_view lane, std::optional<Gate> gate);
  void add_output(std::string_view packed) { changes_.output.packed += packed; }

  /// Notices of one kind in one turn become one, with a count.
  void notice(const std::string& kind, std::string message);

  void note_claim() { changes_.any = true; }
  void note_change() { changes_.any = changes_.needs_sync = true; }

  /// The earliest that a row or a gate which is not in memory may be due.
  Time& next_due(Tempo tempo) { return next_due_.at(static_cast<std::size_t>(tempo)); }
  void expect_due(Tempo tempo, Time due) { next_due(tempo) = std::min(next_due(tempo), due); }

  Changes take_changes(Now now);

 private:
  struct Tally {
    std::string kind;
    std::string message;
    std::uint64_t count = 0;
  };

  void forget(Entry& entry);

  const Policy& policy_;
  Counters& counters_;
  Window& window_;
  Changes changes_;
  std::vector<Tally> notices_;  ///< One of each kind, in the order that they came.
  std::array<Time, tempos.size()> next_due_{};
};

/// `STREAM:OFFSET`.
std::string event_id(const std::string& stream, Position position);
/// The offset in `STREAM:OFFSET`, or in `OFFSET` alone.
std::optional<Offset> offset_in(const std::string& stream, std::string_view event);

}  // namespace spillway::core
