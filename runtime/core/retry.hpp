#pragma once

#include <optional>
#include <vector>

#include "core/codec.hpp"
#include "core/policy.hpp"
#include "core/position.hpp"

namespace spillway::core {

/// What has gone wrong with one event, and how much of its budget that has used.
struct History {
  std::uint32_t failures = 0;
  std::uint32_t spent = 0;  ///< Failures outside an outage.
  std::uint32_t orphans = 0;
  std::optional<Time> first_attempt;
  bool timed_out = false;  ///< Its last attempt did.
  bool revived = false;    ///< A person asked for it again, so it does not expire.
  std::vector<Attempt> attempts;

  /// Keeps the first attempts and the newest.
  void record(Attempt attempt);

  /// Starts the age budget at `began`, unless it started at a believable time before.
  void begin(Time began, Time now);

  /// A fresh budget with the same attempts.
  void revive();
};

inline auto members(History& h) {
  return std::tie(h.failures, h.spent, h.orphans, h.first_attempt, h.timed_out, h.revived,
                  h.attempts);
}

/// The wait after the n-th failure. `jitter` is from 0 to 1, and adds up to a fifth.
Duration backoff_after(const RetrySpec& retry, std::uint32_t failures, double jitter);

/// Why an event that has just failed must be demoted, if it must.
std::optional<Reason> exhausted(const Policy& policy, const History& history, Time now);

/// When an event that has just failed runs again.
Time retry_time(const Policy& policy, const History& history, Time now, double jitter);

}  // namespace spillway::core
