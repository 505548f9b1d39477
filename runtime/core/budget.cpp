#include "core/budget.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/codec.hpp"

namespace spillway::core {
namespace {

struct SavedSpend {
  Time expiry;
  std::uint64_t thousandths = 0;
};
auto members(SavedSpend& s) { return std::tie(s.expiry, s.thousandths); }

struct SavedBudget {
  Time next_paced;
  Time throttled_until;
  std::vector<SavedSpend> spent;
  std::uint32_t count = 0;
  Duration per{};
};
auto members(SavedBudget& b) {
  return std::tie(b.next_paced, b.throttled_until, b.spent, b.count, b.per);
}

}  // namespace

Budget::Budget(const LimitSpec& spec, std::string_view saved, Time now) : spec_{spec} {
  const auto before = decode<SavedBudget>(saved);
  next_paced_ = before.next_paced;
  throttled_until_ = before.throttled_until;
  paced_for_ = {before.count, before.per};
  for (const SavedSpend& spend : before.spent) {
    total_ += spent_[spend.expiry] = static_cast<double>(spend.thousandths) / 1000;
  }
  adapt(now);
}

// Neither a rate that was changed nor a clock that stepped back may close the limit for longer than
// the present rate asks.
void Budget::adapt(Time now) {
  const auto [old_count, old_per] = std::exchange(paced_for_, {spec_.count.value_or(0), per()});
  if (next_paced_ > now && old_count > 0 && spec_.count) {
    const double scale = static_cast<double>(per().count()) / static_cast<double>(old_per.count()) *
                         old_count / *spec_.count;
    next_paced_ = now + std::min(per(), std::chrono::ceil<Duration>((next_paced_ - now) * scale));
  }
  for (const auto& [expiry, cost] : std::exchange(spent_, {})) {
    spent_[std::min(expiry, expiry_of(now + most_lateness()))] += cost;
  }
}

Duration Budget::most_lateness() const { return std::min(per() / 4, longest_lateness); }

Time Budget::expiry_of(Time counted_at) const {
  // Rounding up bounds the log's size, and leaves a margin for the way to the server.
  const Duration step = margin(per());
  return Time{((counted_at + per()).time_since_epoch() / step + 2) * step};
}

Time Budget::available(const Need& need, Time now) {
  if (need.concurrent && running_ >= spec_.concurrency.value_or(UINT32_MAX)) return never;
  Time time = std::max(now, throttled_until_);
  if (!spec_.count) return time;
  if (paced_for_ != std::pair{*spec_.count, per()}) adapt(now);
  if (need.paced) time = std::max(time, next_paced_);
  for (; !spent_.empty() && spent_.begin()->first <= now; spent_.erase(spent_.begin())) {
    total_ -= spent_.begin()->second;
    just_left_[spent_.begin()->first] += spent_.begin()->second;
  }
  just_left_.erase(just_left_.begin(), just_left_.upper_bound(now - most_lateness()));
  if (spent_.empty()) total_ = 0;
  double excess = total_ + need.cost - *spec_.count;
  for (auto at = spent_.begin(); excess > 1e-6 && at != spent_.end(); ++at) {
    excess -= at->second;
    time = std::max(time, at->first);
  }
  return time;
}

void Budget::begin(const Need& need, Time now, Time counted_at) {
  running_ += need.concurrent ? 1 : 0;
  if (!spec_.count) return;
  const Duration catch_up = std::min<Duration>(per() / 50, std::chrono::milliseconds{20});
  if (spent_.empty()) next_paced_ = std::max(next_paced_, now);
  double whole = 0;
  pace_fraction_ = std::modf(
      pace_fraction_ + static_cast<double>(per().count()) * need.cost / *spec_.count, &whole);
  next_paced_ = std::max(next_paced_, now - catch_up) + Duration{std::llround(whole)};
  spent_[expiry_of(counted_at)] += need.cost;
  total_ += need.cost;
}

void Budget::end(const Need& need, Time counted_at, Time corrected) {
  running_ -= need.concurrent ? 1 : 0;
  move(need, counted_at, corrected);
}

void Budget::move(const Need& need, Time counted_at, Time corrected) {
  const auto at = spent_.find(expiry_of(counted_at));
  if (at == spent_.end()) return;
  at->second -= need.cost;
  if (at->second < 1e-9) spent_.erase(at);
  spent_[expiry_of(corrected)] += need.cost;
}

Duration Budget::recount(Duration assumed, Duration found) {
  // In whole steps, so that `move` still finds each spend, and small differences add up rightly.
  const Duration step = margin(per());
  const Duration shift = std::min(assumed / step - found / step, most_lateness() / step) * step;
  for (const auto& [expiry, cost] : std::exchange(spent_, {})) spent_[expiry + shift] = cost;
  for (const auto& [expiry, cost] : std::exchange(just_left_, {})) {
    spent_[expiry + shift] += cost;
    total_ += cost;
  }
  return shift;
}

Time Budget::fresh_at() const {
  return std::max(
      {next_paced_, throttled_until_, spent_.empty() ? Time{} : spent_.rbegin()->first});
}

std::string Budget::save() const {
  SavedBudget saved{next_paced_, throttled_until_, {}, paced_for_.first, paced_for_.second};
  for (const auto& [expiry, cost] : spent_) {
    saved.spent.push_back({expiry, static_cast<std::uint64_t>(std::ceil(cost * 1000))});
  }
  return encode(saved);
}

}  // namespace spillway::core
