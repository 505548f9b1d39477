#include "core/outage.hpp"

#include <algorithm>

#include "core/retry.hpp"

namespace spillway::core {

Outage::Outage(const Policy& policy, std::optional<OutageState>& state)
    : policy_{policy}, state_{state} {
  if (policy.spec.outage_after == 0 || policy.order == Order::strict) state_.reset();
}

bool Outage::first_attempt_failed(std::uint64_t serial, std::uint64_t key, Time now) {
  const std::size_t needed = policy_.spec.outage_after;
  if (needed == 0 || active() || serial < newest_success_) return false;
  failed_keys_[serial] = key;
  if (failed_keys_.size() > needed) failed_keys_.erase(failed_keys_.begin());
  const auto other_key = [&](const auto& failure) { return failure.second != key; };
  if (failed_keys_.size() < needed ||
      std::none_of(failed_keys_.begin(), failed_keys_.end(), other_key)) {
    return false;
  }
  state_ = OutageState{.since = now, .next_probe = now + policy_.spec.retry.backoff};
  return true;
}

bool Outage::succeeded(std::uint64_t serial) {
  newest_success_ = std::max(newest_success_, serial);
  if (!failed_keys_.empty()) {
    failed_keys_.erase(failed_keys_.begin(), failed_keys_.lower_bound(serial));
  }
  if (!active()) return false;
  state_.reset();
  failed_keys_.clear();
  probe_.reset();
  return true;
}

Time Outage::retries_resume() const {
  if (!state_) return {};
  return probe_ ? never : state_->next_probe;
}

void Outage::retry_started(std::uint64_t serial) {
  if (active()) probe_ = serial;
}

bool Outage::attempt_ended(std::uint64_t serial, Time now) {
  if (probe_ != serial || !state_) return false;
  probe_.reset();
  state_->next_probe = now + backoff_after(policy_.spec.retry, ++state_->probes + 1, 0);
  return true;
}

}  // namespace spillway::core
