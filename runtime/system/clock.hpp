#pragma once

#include <poll.h>

#include <chrono>
#include <span>
#include <stop_token>

#include "spillway/time.hpp"

namespace spillway::system {

/// A moment on the monotonic clock, which every deadline uses.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
inline constexpr Instant no_deadline = Instant::max();

inline Instant steady_now() {
  return std::chrono::floor<Duration>(std::chrono::steady_clock::now());
}
inline Time wall_now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

/// Both clocks, read together.
struct Moment {
  Instant steady = steady_now();
  Time wall = wall_now();
};

/// The end of a wait: a time, or a request to stop.
class Deadline {
 public:
  explicit Deadline(Duration within, std::stop_token stop = {})
      : end_{steady_now() + within}, stop_{std::move(stop)} {}

  [[nodiscard]] bool passed() const { return stop_.stop_requested() || steady_now() >= end_; }

  /// Sleeps a little, and longer each time, between two tries. False once the deadline has passed.
  bool pause();

 private:
  Instant end_;
  std::stop_token stop_;
  Duration pause_{50};
};

/// Waits for any of `fds`, until `deadline` at most. Negative descriptors are ignored.
void poll_until(std::span<pollfd> fds, Instant deadline);

}  // namespace spillway::system
