#include "core/lanes.hpp"

#include <algorithm>
#include <vector>

#include "core/invariant.hpp"

namespace spillway::core {

Lanes::Lanes(const Policy& policy, Window& window, Ledger& ledger, ReadyQueues& ready)
    : policy_{policy}, window_{window}, ledger_{ledger}, ready_{ready} {}

std::optional<std::string_view> Lanes::name_for(std::string_view key) const {
  if (policy_.laning == Laning::single) return "";
  if (policy_.laning == Laning::none) return std::nullopt;
  // Events without a key share one budget of a limit, but have no order among them.
  if (key.empty() && is_ordered()) return std::nullopt;
  return key;
}

Lane& Lanes::lane_named(std::string_view name) {
  auto at = lanes_.find(name);
  if (at == lanes_.end()) {
    at = lanes_.try_emplace(std::string{name}, &memory_).first;
    at->second.name = at->first;
  }
  return at->second;
}

void Lanes::load_gate(std::string_view name, const Gate& gate, Time now) {
  const bool is_known = is_loaded(name);
  Lane& lane = lane_named(name);
  if (std::exchange(lane.gated, true)) return;
  lane.unread_from = 0;
  if (!is_known) gate.due > now ? sleep(lane, gate) : advance(lane, now);
}

void Lanes::arrive(Entry& entry, Time now) {
  const bool in_flight = entry.state == Entry::State::in_flight;
  const auto name = name_for(entry.key);
  if (!name || (!is_ordered() && in_flight)) {
    if (!in_flight) ready_.push(entry);
    return;
  }
  Lane& lane = lane_named(*name);
  auto place = lane.entries.end();
  if (!lane.entries.empty() && lane.entries.back()->position > entry.position) {
    place = std::find_if(lane.entries.begin(), place,
                         [&](const Entry* other) { return other->position > entry.position; });
  }
  entry.lane = &lane;
  entry.place_in_lane = lane.entries.insert(place, &entry);
  if (in_flight) ++lane.out;
  advance(lane, now);
}

Position Lanes::unread_from(std::string_view name) const {
  return lanes_.find(name)->second.unread_from;
}

void Lanes::fed(const std::string& name, Position unread_from, Time now) {
  Lane& lane = lane_named(name);
  lane.unread_from = unread_from;
  hungry_.erase(name);
  advance(lane, now);
}

void Lanes::advance(Lane& lane, Time now) {
  if (lane.out > 0) return;
  lane.broken_from = no_position;
  Entry* first = lane.entries.empty() ? nullptr : lane.entries.front();
  if (lane.sleep) {
    if (first == nullptr && lane.sleep->due != never) unload(lane);
  } else if (first != nullptr && first->position < lane.unread_from) {
    lane.out = 1;
    if (first->due > now) return retry_at(*first, first->due, now);
    ready_.push(*first);
  } else if (lane.unread_from != no_position) {
    hungry_.emplace(lane.name);
  } else {
    unload(lane);
  }
}

void Lanes::started(Entry& entry, Time now) {
  if (!is_ordered()) leave(entry, now);
}

Entry* Lanes::follower(const Entry& entry) const {
  if (entry.lane == nullptr) return nullptr;
  const auto next = std::next(entry.place_in_lane);
  if (next == entry.lane->entries.end() || (*next)->position >= entry.lane->unread_from) {
    return nullptr;
  }
  return (*next)->state == Entry::State::waiting && !(*next)->history ? *next : nullptr;
}

void Lanes::unlink(Entry& entry) {
  entry.lane->entries.erase(entry.place_in_lane);
  entry.lane = nullptr;
}

void Lanes::leave(Entry& entry, Time now) {
  Lane* lane = entry.lane;
  if (lane == nullptr) return;
  invariant(lane->out > 0, "an event left a lane that had none out");
  unlink(entry);
  --lane->out;
  advance(*lane, now);
}

void Lanes::put_back(Entry& entry, Time now) {
  entry.state = Entry::State::waiting;
  if (entry.lane == nullptr) {
    if (policy_.laning == Laning::limited_keys) {
      // It left its lane as it started. Since then the lane may have been parked, or have ended and
      // taken with it the gate that led to this entry's row.
      if (entry.has_row) store(entry);
      if (!is_loaded(entry.key)) {
        ledger_.set_gate(entry.key, Gate{});
        load_gate(entry.key, {}, now);
      }
    }
    return arrive(entry, now);
  }
  --entry.lane->out;
  entry.lane->broken_from = std::min(entry.lane->broken_from, entry.position);
  advance(*entry.lane, now);
}

void Lanes::retry_at(Entry& entry, Time due, Time now) {
  entry.due = due;
  if (entry.lane == nullptr || !is_ordered()) {
    ledger_.store(entry, std::nullopt);
    window_.remove(entry);
    return leave(entry, now);
  }
  Lane& lane = *entry.lane;
  const Gate gate{due, tempo_of(entry.history.get())};
  store_in(lane, entry);
  evict(lane, entry);
  sleep(lane, gate);
  ledger_.set_gate(lane.name, gate);
  --lane.out;
  lane.broken_from = std::min(lane.broken_from, entry.position);
  // Rows can be read again, so they need no memory while the lane sleeps.
  while (!lane.entries.empty() && lane.entries.front()->has_row &&
         lane.entries.front()->state == Entry::State::waiting) {
    evict(lane, *lane.entries.front());
  }
  advance(lane, now);
}

void Lanes::block(Entry& entry, Time until) {
  invariant(entry.lane != nullptr, "a key's limit blocked an event with no lane");
  entry.state = Entry::State::waiting;
  --entry.lane->out;
  sleep(*entry.lane, {until, tempo_of(entry.history.get())});
}

void Lanes::store(Entry& entry) {
  if (entry.lane == nullptr || !is_ordered()) return ledger_.store(entry, std::nullopt);
  store_in(*entry.lane, entry);
}

void Lanes::store_in(Lane& lane, Entry& entry) {
  ledger_.store(entry, std::string{lane.name});
  if (!std::exchange(lane.gated, true)) ledger_.set_gate(lane.name, Gate{});
}

void Lanes::revive(Row row, Time now) {
  const auto name = is_ordered() ? name_for(row.key) : std::nullopt;
  if (name) {
    row.lane = *name;
    ledger_.set_gate(*name, Gate{});
    if (const auto at = lanes_.find(*name); at != lanes_.end()) {
      Lane& lane = at->second;
      lane.gated = true;
      lane.unread_from = std::min(lane.unread_from, row.position);
      rouse(lane);
      advance(lane, now);
    }
  }
  ledger_.revive(std::move(row));
}

void Lanes::evict(Lane& lane, Entry& entry) {
  lane.unread_from = std::min(lane.unread_from, entry.position);
  unlink(entry);
  window_.remove(entry);
}

void Lanes::sleep(Lane& lane, const Gate& gate) {
  rouse(lane);
  lane.sleep = gate;
  sleepers_.emplace(gate.due, lane.name);
}

void Lanes::rouse(Lane& lane) {
  if (lane.sleep) sleepers_.erase({lane.sleep->due, lane.name});
  lane.sleep.reset();
}

void Lanes::unload(Lane& lane) {
  if (lane.gated) {
    ledger_.set_gate(lane.name, lane.sleep);
    if (const auto at = hungry_.find(lane.name); at != hungry_.end()) hungry_.erase(at);
  }
  rouse(lane);
  lanes_.erase(lanes_.find(lane.name));
}

void Lanes::wake(Time now) {
  while (next_wake() <= now) {
    Lane& lane = lane_named(sleepers_.begin()->second);
    rouse(lane);
    advance(lane, now);
  }
}

void Lanes::pull_out(Entry& entry) {
  rouse(*entry.lane);
  ++entry.lane->out;
}

void Lanes::hurry(Time now) {
  for (Entry* entry : window_.entries()) entry->due = {};
  while (!sleepers_.empty()) {
    Lane& lane = lane_named(sleepers_.begin()->second);
    rouse(lane);
    advance(lane, now);
  }
}

void Lanes::unblock(Time now) {
  while (!sleepers_.empty() && sleepers_.rbegin()->first == never) {
    Lane& lane = lane_named(sleepers_.rbegin()->second);
    rouse(lane);
    advance(lane, now);
  }
}

bool Lanes::park(bool all) {
  std::size_t room = 4096;
  std::vector<Lane*> emptied;
  for (auto& [name, lane] : lanes_) {
    const bool timed = lane.sleep && lane.sleep->due != never;
    if (!all && !timed && lane.unread_from == no_position) continue;
    const std::size_t kept = timed ? 0 : lane.out + policy_.spec.batch;
    if (lane.entries.size() <= kept) continue;
    auto at = std::next(lane.entries.begin(), static_cast<std::ptrdiff_t>(kept));
    while (at != lane.entries.end() && room > 0) {
      Entry& entry = **at++;
      // A moving lane keeps the rows that it has just been fed.
      if (entry.state != Entry::State::waiting || (entry.has_row && !timed)) continue;
      store_in(lane, entry);
      evict(lane, entry);
      --room;
    }
    if (lane.entries.empty()) emptied.push_back(&lane);
  }
  for (Lane* lane : emptied) unload(*lane);
  return room > 0;
}

}  // namespace spillway::core
