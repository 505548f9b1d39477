#include "core/route.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "text/units.hpp"

namespace spillway::core {

Route::Route(const Policy& policy, Progress progress, Permits& permits, std::uint64_t seed)
    : parts_{policy, std::move(progress), permits}, judge_{parts_, seed} {}

std::size_t Route::capacity() const {
  const Policy& policy = parts_.policy;
  const std::size_t claims =
      std::size_t{parts_.slots.workers()} * parts_.slots.depth() * policy.spec.batch;
  const std::size_t started =
      std::size_t{parts_.slots.workers()} * policy.attempts_per_worker * policy.spec.batch;
  return std::max(std::clamp<std::size_t>(claims * 4, 256, 32768), started * 4);
}

std::optional<Demand> Route::demand() const {
  const Window& window = parts_.window;
  const Policy& policy = parts_.policy;
  const bool too_few_to_work =
      window.open_count() < parts_.slots.workers() * policy.attempts_per_worker;
  const bool has_room = window.open_count() < capacity() / 2 &&
                        (window.open_bytes() < Window::byte_budget || too_few_to_work);
  if ((!has_room || parts_.progress.paused) && !window.is_rereading()) return std::nullopt;
  return Demand{window.next_offset(), capacity() / 2, parts_.progress.landmarks};
}

std::vector<std::string> Route::unknown_lanes(std::span<const std::string_view> keys) const {
  std::vector<std::string> names;
  for (const auto key : keys) {
    const auto name = parts_.lanes.name_for(key);
    if (name && !parts_.lanes.is_loaded(*name) && (names.empty() || names.back() != *name)) {
      names.emplace_back(*name);
    }
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

void Route::load_gate(std::string_view lane, const Gate& gate, Now now) {
  parts_.lanes.load_gate(lane, gate, now.route);
}

void Route::take_in(const Slice& slice, Now now) {
  if (slice.demanded != parts_.window.next_offset()) return;
  heal(slice);
  if (slice.diverged_after) return;
  parts_.progress.counters.filtered +=
      parts_.window.take_in(slice, [&](Entry& entry) { arrive(entry, now); });
  parts_.ledger.note_claim();
  blocked_since_.reset();
}

void Route::heal(const Slice& slice) {
  const std::string& stream = parts_.policy.spec.from;
  Counters& counters = parts_.progress.counters;
  if (slice.diverged_after) {
    // The stream no longer vouches for what is in memory, so those events get their own copies.
    for (Entry* entry : parts_.window.entries()) {
      if (entry->state != Entry::State::gone && !entry->has_row) parts_.lanes.store(*entry);
    }
    const Offset was = parts_.progress.cursor;
    const auto lost = parts_.window.rewind_to(*slice.diverged_after);
    counters.skipped += lost;
    notice(
        "cursor_reset",
        fmt::format("stream {} was replaced, or restored from an older copy, so the cursor moves "
                    "from {} back to {}; {} went with the old stream",
                    stream, was, parts_.progress.cursor, text::counted(lost, "unsettled event")));
  } else if (const auto skipped = parts_.window.skip_to(slice.from); skipped > 0) {
    counters.skipped += skipped;
    notice("cursor_skipped",
           fmt::format("skipped {} that a retention cap dropped unread; going on from {}:{}",
                       text::counted(skipped, "event"), stream, slice.from));
  }
}

void Route::take_in(Row row, const Mark& mark, Now now) {
  if (parts_.window.holds_row(row.position)) return;
  arrive(parts_.window.take_in(std::move(row), mark), now);
}

void Route::arrive(Entry& entry, Now now) {
  entry.urgent = entry.mark != Mark{};
  if (entry.mark.worker) judge_.inherit(entry);
  parts_.lanes.arrive(entry, now.route);
}

void Route::set_slot(std::uint32_t slot, bool open, std::uint32_t rank) {
  parts_.slots.set_open(slot, open);
  parts_.slots[slot].rank = rank;
}

std::uint64_t Route::orphan_claims(const std::function<bool(std::uint32_t slot)>& is_lost,
                                   const CrashScene& scene, Now now) {
  std::vector<Entry*> lost;
  CrashScene here;
  for (Entry* entry : parts_.window.entries()) {
    if (entry->state != Entry::State::in_flight || !is_lost(entry->mark.worker.value())) continue;
    lost.push_back(entry);
    here.add(entry->mark, 1);
  }
  judge_.orphan(lost,
                {std::max(scene.claimed, here.claimed),
                 std::max(scene.suspected_before, here.suspected_before)},
                now);
  return lost.size();
}

std::size_t Route::room_for_due(Tempo tempo, Now now) {
  if (parts_.ledger.next_due(tempo) > now.route) return 0;
  const ReadyQueues& ready = parts_.ready;
  const bool slow = tempo == Tempo::slow;
  const std::size_t page = slow ? parts_.slots.workers() * 2 : capacity() / 4;
  std::size_t waiting = slow ? ready.slow_retries.size() : ready.retries.size();
  if (tempo == Tempo::fresh) {
    const std::size_t rows = parts_.window.row_count();
    const std::size_t retries = std::min(rows, ready.retries.size() + ready.slow_retries.size());
    waiting = std::min(ready.fresh.size(), rows - retries);
  }
  const bool crowded =
      parts_.window.row_count() >= capacity() || parts_.window.row_bytes() >= Window::byte_budget;
  if (waiting > page / 2 || (crowded && (waiting > 0 || !dispatcher_.is_starved()))) return 0;
  return page;
}

void Route::revive(DeadRow dead, Now now) {
  if (!dead.row.history) dead.row.history.emplace();
  dead.row.history->revive();
  dead.row.due = now.route;
  parts_.lanes.revive(std::move(dead.row), now.route);
}

void Route::hurry(Now now) {
  parts_.lanes.hurry(now.route);
  for (const Tempo tempo : tempos) parts_.ledger.expect_due(tempo, {});
  if (parts_.progress.outage) parts_.progress.outage->next_probe = now.route;
  parts_.throttled_until = {};
}

const Entry* Route::demote(Offset offset, Now now) {
  for (Entry* entry : parts_.window.entries()) {
    if (entry->state == Entry::State::gone || offset_of(entry->position) != offset) continue;
    entry->condemned = true;
    if (entry->state == Entry::State::in_flight) return entry;
    if (entry->state == Entry::State::ready) std::erase(parts_.ready.queue_for(*entry), entry);
    if (entry->state == Entry::State::waiting) parts_.lanes.pull_out(*entry);
    parts_.reject(*entry, demoted_by_hand, now);
    return entry;
  }
  return nullptr;
}

Route::Effects Route::finish_turn(Now now, bool may_start) {
  Effects effects;
  parts_.lanes.unblock(now.route);
  parts_.lanes.wake(now.route);
  if (may_start && !parts_.progress.paused) {
    effects.assignments = dispatcher_.dispatch(now);
    effects.next_turn =
        std::min({dispatcher_.next_wake(), make_room(now), parts_.lanes.next_wake()});
    for (const Tempo tempo : tempos) {
      // What is due and has no room waits for a report, not for the clock.
      const Time due = parts_.ledger.next_due(tempo);
      if (due > now.route || room_for_due(tempo, now) > 0) {
        effects.next_turn = std::min(effects.next_turn, due);
      }
    }
    if (!parts_.lanes.hungry().empty()) effects.next_turn = now.route;
  } else {
    dispatcher_.rest();
  }
  effects.changes = parts_.ledger.take_changes(now);
  if (!effects.changes.any) return effects;

  Progress& progress = parts_.progress;
  parts_.window.record();
  progress.in_flight = parts_.slots.in_flight();
  const auto& entries = parts_.window.entries();
  const auto is_retrying = [](const Entry* entry) { return entry->mark.worker && entry->history; };
  progress.retries_in_flight = progress.counters.retrying == 0
                                   ? 0
                                   : std::count_if(entries.begin(), entries.end(), is_retrying);
  progress.committed = now.route;
  progress.clock_lead = now.route - now.wall;
  return effects;
}

Time Route::make_room(Now now) {
  // A busy key that frees the window this fast is not worth writing out.
  constexpr Duration patience = std::chrono::milliseconds{50};
  const Laning laning = parts_.policy.laning;
  if (laning == Laning::none || laning == Laning::single || !dispatcher_.is_starved() || demand()) {
    return never;
  }
  if (!blocked_since_) blocked_since_ = now.route;
  // A pull route has no owner that would come back later.
  const bool waited = parts_.policy.spec.pull || now.route - *blocked_since_ >= patience;
  if (!parts_.lanes.park(waited)) return now.route;
  return waited || demand() ? never : *blocked_since_ + patience;
}

Assignment Route::claims_of(std::uint32_t slot) const {
  std::vector<const Entry*> claimed;
  for (const Entry* entry : parts_.window.entries()) {
    if (entry->mark.worker == slot) claimed.push_back(entry);
  }
  std::sort(claimed.begin(), claimed.end(),
            [](auto a, auto b) { return a->position < b->position; });
  Assignment assignment{.slot = slot};
  for (const Entry* entry : claimed) add_task(assignment, *entry);
  return assignment;
}

const History* Route::history_of(const Ticket& ticket) {
  const Entry* entry = parts_.window.find(ticket);
  return entry == nullptr ? nullptr : entry->history.get();
}

}  // namespace spillway::core
