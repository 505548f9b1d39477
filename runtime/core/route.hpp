#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/dispatcher.hpp"
#include "core/judge.hpp"
#include "core/route_parts.hpp"

namespace spillway::core {

/// One route as a state machine: no I/O, no clock, no threads.
///
/// A turn has three steps. Load what the route asks for, while the store still matches it. Give it
/// the reports and commands that have come. Then `finish_turn`, commit the changes with the
/// progress, and only then start the assignments.
class Route {
 public:
  Route(const Policy& policy, Progress progress, Permits& permits, std::uint64_t seed);

  // Loading.

  /// What to read from the stream next, if there is room for it.
  [[nodiscard]] std::optional<Demand> demand() const;
  /// The lanes of these keys' events whose gates must be loaded first, if they have any.
  [[nodiscard]] std::vector<std::string> unknown_lanes(
      std::span<const std::string_view> keys) const;
  void load_gate(std::string_view lane, const Gate& gate, Now now);
  /// A slice that answers an outdated demand is ignored.
  void take_in(const Slice& slice, Now now);
  /// A row that is in memory already is ignored.
  void take_in(Row row, const Mark& mark, Now now);

  /// How many due rows and gates of a tempo there is room for, if any may be due.
  [[nodiscard]] std::size_t room_for_due(Tempo tempo, Now now);
  /// Every row and gate of that tempo that is due before `next` has been loaded.
  void due_loaded(Tempo tempo, Time next) { parts_.ledger.next_due(tempo) = next; }
  [[nodiscard]] const Window& window() const { return parts_.window; }
  [[nodiscard]] const Lanes& lanes() const { return parts_.lanes; }
  void lane_fed(const std::string& lane, Position unread_from, Now now) {
    parts_.lanes.fed(lane, unread_from, now.route);
  }

  // Inputs.

  /// Only an open slot is given work. `rank` is its place among the workers of its node.
  void set_slot(std::uint32_t slot, bool open, std::uint32_t rank = 0);
  void hear(const Report& report, std::uint32_t slot, Now now) { judge_.hear(report, slot, now); }
  /// Takes back the claims of slots whose runtime has died, and returns how many. `scene` is what
  /// is known of that death beyond these claims.
  std::uint64_t orphan_claims(const std::function<bool(std::uint32_t slot)>& is_lost,
                              const CrashScene& scene, Now now);
  void revive(DeadRow dead, Now now);
  /// Ends every backoff, snooze and throttle of its own. The stored due times must be cleared too.
  void hurry(Now now);
  /// Demotes an event that is in memory, and returns it. If it is in flight, that happens when its
  /// worker gives it up.
  const Entry* demote(Offset offset, Now now);
  void drop(Position position) { parts_.ledger.drop(position); }
  void notice(const std::string& kind, std::string message) {
    parts_.ledger.notice(kind, std::move(message));
  }
  /// For what is not the route's own business: `paused`, the clock and deliveries.
  Progress& edit_progress() {
    parts_.ledger.note_change();
    return parts_.progress;
  }

  std::vector<Seat>& edit_seats() {
    parts_.ledger.note_claim();
    return parts_.progress.seats;
  }

  // Effects.

  struct Effects {
    Changes changes;
    std::vector<Assignment> assignments;
    Time next_turn = never;  ///< Unless an input comes first.
  };
  Effects finish_turn(Now now, bool may_start);

  /// As of the last `finish_turn`.
  [[nodiscard]] const Progress& progress() const { return parts_.progress; }
  [[nodiscard]] std::uint64_t claimed() const { return parts_.slots.claimed(); }
  [[nodiscard]] const Pulse& pulse() const { return parts_.pulse; }
  [[nodiscard]] Time throttled_until() const { return parts_.throttled_until; }
  /// The earliest that a retry may be due.
  [[nodiscard]] Time next_due() {
    Time next = parts_.lanes.next_wake();
    for (const Tempo tempo : tempos) next = std::min(next, parts_.ledger.next_due(tempo));
    return next;
  }
  /// What a slot has claimed.
  [[nodiscard]] Assignment claims_of(std::uint32_t slot) const;
  /// The history of a claimed event, if it has one.
  [[nodiscard]] const History* history_of(const Ticket& ticket);

 private:
  void arrive(Entry& entry, Now now);
  void heal(const Slice& slice);
  /// Returns when to look again.
  Time make_room(Now now);
  [[nodiscard]] std::size_t capacity() const;

  RouteParts parts_;
  Dispatcher dispatcher_{parts_};
  Judge judge_;
  std::optional<Time> blocked_since_;
};

}  // namespace spillway::core
