#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/position.hpp"

namespace spillway::core {

struct Permit {
  enum class Verdict : std::uint8_t { granted, route_waits, key_waits, impossible };

  Verdict verdict = Verdict::granted;
  std::uint64_t handle = 0;      ///< To release, unless 0.
  std::optional<Duration> wait;  ///< Unset if it waits for another attempt to end.
  std::string why;
};

/// What a route shares with other routes. As it stands here, it shares nothing.
class Permits {
 public:
  virtual ~Permits() = default;

  /// A route that was refused keeps its place in line until its next turn begins.
  virtual void begin_turn() {}
  /// Stores what was granted. Comes before the commit that claims it.
  virtual void end_turn() {}

  /// Asks to start one event, as the first of an attempt or as a later one in its batch.
  virtual Permit acquire(std::string_view /*key*/, std::string_view /*data*/,
                         bool /*opens_attempt*/) {
    return {};
  }
  virtual void release(std::uint64_t /*handle*/) {}

  /// Makes the route's limits wait. False if it has none.
  virtual bool throttle(std::string_view /*key*/, Duration /*wait*/) { return false; }

  /// Asks to run the one event in the process that is suspected of crashing it.
  virtual bool begin_isolation() { return true; }
  virtual void end_isolation() {}
};

}  // namespace spillway::core
