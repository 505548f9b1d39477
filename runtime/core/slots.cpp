#include "core/slots.hpp"

#include <algorithm>
#include <utility>

namespace spillway::core {

void Slots::set_open(std::uint32_t index, bool open) {
  if (std::exchange((*this)[index].open, open) != open) open ? ++open_count_ : --open_count_;
}

void Slots::claim(std::uint32_t index, Entry& entry, bool opens_attempt) {
  Slot& slot = (*this)[index];
  entry.state = Entry::State::in_flight;
  entry.mark.worker = index;
  entry.serial = ++serial_;
  entry.opens_attempt = opens_attempt;
  entry.urgent = false;
  slot.attempts += opens_attempt ? 1 : 0;
  ++slot.events;
  ++claimed_;
}

void Slots::release(Entry& entry) {
  Slot& slot = slots_[std::exchange(entry.mark.worker, std::nullopt).value()];
  slot.attempts -= entry.opens_attempt ? 1 : 0;
  --claimed_;
  if (--slot.events == 0) {
    slot.stalled = false;
    if (std::exchange(slot.exclusive, false)) --exclusive_count_;
  }
}

void Slots::make_exclusive(Slot& slot) {
  slot.exclusive = true;
  ++exclusive_count_;
}

void Slots::pace(const Report& report, std::uint32_t index, std::size_t attempts) {
  constexpr Duration horizon = std::chrono::milliseconds{20};
  constexpr std::uint32_t most_events = 2048;
  Slot& slot = (*this)[index];
  slot.stalled = report.stalled && slot.events > 0;
  if (attempts == 0 || policy_.spec.pull) return;
  const auto fitting = horizon * static_cast<std::int64_t>(attempts) / (report.busy + Duration{1});
  per_millisecond_ = static_cast<std::uint32_t>(fitting * std::chrono::milliseconds{1} / horizon);
  const auto ceiling = std::min(queued_ * 2 + 1, most_events / policy_.spec.batch);
  queued_ = static_cast<std::uint32_t>(std::min<std::int64_t>(fitting, ceiling));
}

std::uint32_t Slots::least_share() const {
  const auto is_stalled = [](const Slot& slot) { return slot.stalled; };
  return std::any_of(slots_.begin(), slots_.end(), is_stalled) ? 0 : per_millisecond_;
}

std::uint32_t Slots::room(const Slot& slot) const {
  if (!slot.open || slot.exclusive) return 0;
  const auto most = slot.stalled ? policy_.attempts_per_worker : depth();
  return most - std::min(most, slot.attempts);
}

std::vector<std::uint32_t> Slots::with_room() const {
  std::vector<std::uint32_t> indices;
  for (std::uint32_t i = 0; i < slots_.size(); ++i) {
    if (room(slots_[i]) > 0) indices.push_back(i);
  }
  const auto place = [&](auto i) { return std::tuple{slots_[i].attempts, slots_[i].rank, i}; };
  std::sort(indices.begin(), indices.end(), [&](auto a, auto b) { return place(a) < place(b); });
  return indices;
}

std::uint64_t Slots::in_flight() const {
  const std::uint64_t most = std::uint64_t{policy_.attempts_per_worker} * policy_.spec.batch;
  std::uint64_t count = 0;
  for (const Slot& slot : slots_) count += std::min(slot.events, most);
  return count;
}

}  // namespace spillway::core
