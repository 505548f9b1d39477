#pragma once

#include <algorithm>

#include "core/policy.hpp"
#include "spillway/records.hpp"
#include "system/clock.hpp"
#include "text/units.hpp"

namespace spillway::worker {

/// When an attempt must end, and how, given when it last showed a sign of life.
struct Limit {
  system::Instant at;
  Ending ending;

  [[nodiscard]] std::string describe(const core::Policy& policy) const;
};

inline Limit limit_of(const core::Policy& policy, system::Instant started,
                      system::Instant last_sign) {
  const Limit wall{started + policy.timeout, Ending::timeout};
  if (!policy.spec.idle_timeout) return wall;
  const Limit idle{std::max(started, last_sign) + *policy.spec.idle_timeout, Ending::idle_timeout};
  return idle.at < wall.at ? idle : wall;
}

inline std::string Limit::describe(const core::Policy& policy) const {
  if (ending == Ending::timeout) return "timed out after " + text::format_duration(policy.timeout);
  return "was silent for " + text::format_duration(policy.spec.idle_timeout.value_or(Duration{}));
}

}  // namespace spillway::worker
