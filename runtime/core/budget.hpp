#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "core/position.hpp"
#include "spillway/topology.hpp"

namespace spillway::core {

/// What is left of one limit, or of one key's share of it.
///
/// A rate is held in two ways. Pacing spreads starts evenly, and may catch up a few milliseconds
/// after a late timer. The window, a log of what was spent, is the hard bound.
class Budget {
 public:
  /// `saved` is what `save` gave before, or empty.
  Budget(const LimitSpec& spec, std::string_view saved, Time now);

  struct Need {
    double cost = 1;
    bool paced = true;       ///< False for the later events of a batch.
    bool concurrent = true;  ///< It counts as an attempt that runs.
  };

  /// When that may start: `now`, later, or `never` if an attempt must end first.
  [[nodiscard]] Time available(const Need& need, Time now);

  /// The window counts it as spent at `counted_at`, which `end` may correct.
  void begin(const Need& need, Time now, Time counted_at);
  void end(const Need& need, Time counted_at, Time corrected);

  void move(const Need& need, Time counted_at, Time corrected);
  /// Counts all that is spent as later, by about the difference. Returns by how much.
  Duration recount(Duration assumed, Duration found);
  void inherit() { ++running_; }

  void throttle(Time until) { throttled_until_ = std::max(throttled_until_, until); }

  /// After this, with nothing running, it is as good as new.
  [[nodiscard]] Time fresh_at() const;
  [[nodiscard]] std::uint32_t running() const { return running_; }
  [[nodiscard]] std::string save() const;

  static constexpr Duration longest_lateness = std::chrono::seconds{1};
  /// By how much a start may be late and the window still hold.
  static Duration margin(Duration per) { return per / 400 + Duration{1}; }
  /// A grant that takes longer than this to reach its worker is given back.
  static Duration longest_wait_to_start(Duration per) {
    return std::clamp<Duration>(per / 4, std::chrono::milliseconds{250}, longest_lateness);
  }
  /// The most by which an attempt may be counted later than it was granted.
  [[nodiscard]] Duration most_lateness() const;

 private:
  void adapt(Time now);
  [[nodiscard]] Time expiry_of(Time counted_at) const;

  [[nodiscard]] Duration per() const { return spec_.per.value_or(Duration{}); }

  const LimitSpec& spec_;
  std::map<Time, double> spent_;  ///< By when it leaves the window.
  double total_ = 0;
  std::map<Time, double> just_left_;  ///< `recount` may bring these back into the window.
  Time next_paced_;
  std::pair<std::uint32_t, Duration> paced_for_;  ///< The rate that those were worked out for.
  double pace_fraction_ = 0;  ///< Of a microsecond, so that fast rates stay exact.
  Time throttled_until_;
  std::uint32_t running_ = 0;
};

}  // namespace spillway::core
