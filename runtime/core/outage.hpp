#pragma once

#include <map>
#include <optional>

#include "core/policy.hpp"
#include "core/progress.hpp"

namespace spillway::core {

/// Tells a downstream that fails everything from events that are bad. Attempts are known by their
/// serial, which grows in the order that they start.
class Outage {
 public:
  Outage(const Policy& policy, std::optional<OutageState>& state);

  [[nodiscard]] bool active() const { return state_.has_value(); }

  /// Nothing has succeeded since a first attempt failed, and more first attempts will show why.
  [[nodiscard]] bool suspected() const { return !active() && !failed_keys_.empty(); }

  /// True if this begins an outage.
  bool first_attempt_failed(std::uint64_t serial, std::uint64_t key, Time now);

  /// True if this ends an outage.
  bool succeeded(std::uint64_t serial);

  /// When the next retry may start. `never` while a probe is out.
  [[nodiscard]] Time retries_resume() const;

  void retry_started(std::uint64_t serial);

  /// True if that attempt was the probe.
  bool attempt_ended(std::uint64_t serial, Time now);

 private:
  const Policy& policy_;
  std::optional<OutageState>& state_;
  std::map<std::uint64_t, std::uint64_t> failed_keys_;  ///< By serial, since the newest success.
  std::uint64_t newest_success_ = 0;
  std::optional<std::uint64_t> probe_;
};

}  // namespace spillway::core
