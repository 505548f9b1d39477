#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "spillway/time.hpp"
#include "text/units.hpp"

namespace spillway::core {

/// A route's recent rate and latency, in constant space.
class Pulse {
 public:
  void record(Time now, Duration latency) {
    if (now >= period_end_) turn_over(now);
    ++periods_[newest_].counts.at(bucket_of(latency));
  }

  /// Events a second, over the last five to ten seconds.
  [[nodiscard]] double rate(Time now) const {
    std::uint64_t count = 0;
    Time began = now;
    for (const Period& period : periods_) {
      if (now - period.began > 2 * period_length) continue;
      began = std::min(began, period.began);
      for (const auto part : period.counts) count += part;
    }
    return static_cast<double>(count) / std::max(text::seconds_of(now - began), 1.0);
  }

  /// Over about the last minute, and at most a fifth too high.
  [[nodiscard]] Duration latency(Time now, double quantile) const {
    std::array<std::uint64_t, buckets> counts{};
    std::uint64_t total = 0;
    for (const Period& period : periods_) {
      if (now - period.began > std::chrono::minutes{1}) continue;
      for (std::size_t i = 0; i < buckets; ++i) {
        counts.at(i) += period.counts.at(i);
        total += period.counts.at(i);
      }
    }
    double rest = quantile * static_cast<double>(total);
    for (std::size_t i = 0; i < buckets && total > 0; ++i) {
      rest -= static_cast<double>(counts.at(i));
      if (rest <= 0) return Duration{(5 + i % 4) << (i / 4)};
    }
    return {};
  }

 private:
  static constexpr std::size_t buckets = 160;
  static constexpr std::chrono::seconds period_length{5};

  struct Period {
    Time began;
    std::array<std::uint32_t, buckets> counts{};
  };

  /// Four to each power of two.
  static std::size_t bucket_of(Duration latency) {
    const auto micros = static_cast<std::uint64_t>(std::max<std::int64_t>(latency.count(), 4));
    const std::size_t shift = std::bit_width(micros) - 3;
    return std::min(shift * 4 + (micros >> shift) - 4, buckets - 1);
  }

  void turn_over(Time now) {
    newest_ = (newest_ + 1) % periods_.size();
    periods_[newest_] = {now};
    period_end_ = now + period_length;
  }

  std::array<Period, 12> periods_;
  std::size_t newest_ = 0;
  Time period_end_;
};

}  // namespace spillway::core
