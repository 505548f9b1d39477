#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "spillway/time.hpp"

namespace spillway::tools {

/// Tells systemd how the service is, if systemd started it. Make it before any thread: it takes its
/// variables out of the environment, so that no child can speak for the service.
class ServiceManager {
 public:
  ServiceManager();

  /// Such as `READY=1`.
  void tell(std::string_view state) const;
  /// How often `WATCHDOG=1` must be told, if at all.
  [[nodiscard]] std::optional<Duration> watchdog_interval() const { return watchdog_interval_; }

 private:
  std::string socket_;
  std::optional<Duration> watchdog_interval_;
};

}  // namespace spillway::tools
