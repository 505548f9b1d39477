#pragma once

#include <cctz/time_zone.h>

#include <bitset>
#include <optional>
#include <string>

#include "core/position.hpp"
#include "spillway/topology.hpp"

namespace spillway::core {

bool is_time_zone(const std::string& name);

/// When a job's slots are.
///
/// Where clocks change, a schedule with fixed hours runs once a day: a time that is skipped runs
/// when the gap ends, and one that is repeated runs the first time. A schedule for every hour
/// follows real time, so it runs through a repeated hour.
class Schedule {
 public:
  /// Throws UsageError if the schedule is malformed or can never run.
  explicit Schedule(const JobSpec& job);

  /// The first slot after `slot`; `never` for a job that is only run by hand.
  [[nodiscard]] Time next_after(Time slot) const;

  /// The newest slot that is after `slot` and no later than `now`. Missed slots collapse into it.
  [[nodiscard]] std::optional<Time> newest_due(Time slot, Time now) const;

 private:
  using Field = std::bitset<64>;

  void parse(std::string cron);
  [[nodiscard]] bool runs_on(cctz::civil_day day) const;
  [[nodiscard]] Time first_on(cctz::civil_day day, Time after) const;

  std::optional<Duration> every_;
  cctz::time_zone zone_;
  Field minutes_, hours_, days_, months_, weekdays_;
  bool either_day_ = false;
};

}  // namespace spillway::core
