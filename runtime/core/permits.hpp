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

/// On the store's clock. Work that cannot start in time goes back, so that the rates hold.
struct Validity {
  Time granted;
  Time start_by;
  Time on_time_by;  ///< A later start must be told.

  [[nodiscard]] bool is_late(Time start) const { return start > on_time_by; }
};

/// What a route shares with other routes. As it stands here, it shares nothing.
class Permits {
 public:
  virtual ~Permits() = default;

  /// The route is built from its stored state, perhaps again, so it holds nothing that it
  /// inherited.
  virtual void begin_loading() {}
  /// A route that was refused keeps its place in line until its next turn begins.
  virtual void begin_turn() {}
  /// Stores what was granted. Comes before the commit that claims it.
  virtual void end_turn() {}

  /// Asks to start one event, as the first of an attempt or as a later one in its batch.
  virtual Permit acquire(std::string_view /*key*/, std::string_view /*data*/,
                         bool /*opens_attempt*/) {
    return {};
  }
  /// Counts an attempt that an earlier owner of the route started. Returns a handle like a
  /// permit's.
  virtual std::uint64_t inherit(std::string_view /*key*/) { return 0; }
  /// The attempt began that long after it was granted.
  virtual void postpone(std::uint64_t /*handle*/, Duration /*delay*/) {}
  virtual void release(std::uint64_t /*handle*/) {}

  /// Of what is granted now.
  virtual std::optional<Validity> validity() { return std::nullopt; }

  /// Makes the route's limits wait. False if it has none.
  virtual bool throttle(std::string_view /*key*/, Duration /*wait*/) { return false; }

  /// Asks to run the one event in the process that is suspected of crashing it.
  virtual bool begin_isolation() { return true; }
  virtual void end_isolation() {}

  /// Another node has taken the route over, so what this one knows of its limits is outdated.
  virtual void disown() {}
  /// That has happened to this route or to one that it shares with.
  virtual bool is_disowned() { return false; }
};

}  // namespace spillway::core
