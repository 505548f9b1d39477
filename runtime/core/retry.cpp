#include "core/retry.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace spillway::core {

void History::record(Attempt attempt) {
  constexpr std::size_t kept = 50;
  constexpr std::ptrdiff_t kept_from_start = 5;
  if (attempts.size() >= kept) attempts.erase(attempts.begin() + kept_from_start);
  attempts.push_back(std::move(attempt));
}

void History::begin(Time began, Time now) {
  if (!first_attempt) first_attempt = began;
  first_attempt = std::min(*first_attempt, now);
}

void History::revive() { *this = History{.revived = true, .attempts = std::move(attempts)}; }

Duration backoff_after(const RetrySpec& retry, std::uint32_t failures, double jitter) {
  if (retry.backoff == Duration::zero()) return {};
  const double growth = std::pow(retry.factor, std::max(failures, 1U) - 1);
  const double wait = static_cast<double>(retry.backoff.count()) * growth * (1 + jitter / 5);
  const Duration longest = std::max(retry.max_backoff, retry.backoff);
  return wait < static_cast<double>(longest.count()) ? Duration{std::llround(wait)} : longest;
}

std::optional<Reason> exhausted(const Policy& policy, const History& history, Time now) {
  if (history.spent >= policy.spec.retry.max_attempts) return Reason::attempts;
  if (now - history.first_attempt.value_or(now) >= policy.max_age) return Reason::age;
  return std::nullopt;
}

Time retry_time(const Policy& policy, const History& history, Time now, double jitter) {
  const Time due = now + backoff_after(policy.spec.retry, history.spent, jitter);
  return std::clamp(history.first_attempt.value_or(now) + policy.max_age, now, due);
}

}  // namespace spillway::core
