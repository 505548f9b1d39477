#pragma once

#include <sys/timerfd.h>

#include <mutex>

#include "system/clock.hpp"
#include "system/fd.hpp"

namespace spillway::store::postgres {

/// What is left of a lease, by this machine's clock. Keepers watch its descriptor, so children die
/// in time even if the runtime is frozen. Thread-safe.
class LeaseClock {
 public:
  explicit LeaseClock(Duration lease) : lease_{lease} {}

  /// Between renewals.
  [[nodiscard]] Duration beat() const {
    return std::min<Duration>(lease_ / 6, std::chrono::seconds{1});
  }
  /// How long a node may be silent before another leads its routes.
  [[nodiscard]] Duration patience() const { return beat() * 3; }
  [[nodiscard]] int fd() const { return timer_.get(); }

  /// The server has granted a renewal that was asked for at that time.
  void renew(system::Instant asked) {
    const std::lock_guard lock{mutex_};
    observe();
    arm(kill_after() - (system::steady_now() - asked));
    is_armed_ = true;
    observe();
  }

  void revoke() {
    const std::lock_guard lock{mutex_};
    arm({});
    observe();
  }

  struct Reading {
    bool has_lapsed = false;
    std::uint64_t lapses = 0;
  };
  Reading read() {
    const std::lock_guard lock{mutex_};
    return observe();
  }

 private:
  [[nodiscard]] Duration stop_after() const { return lease_ * 2 / 3; }
  [[nodiscard]] Duration kill_after() const { return lease_ * 9 / 10; }

  void arm(Duration left) {
    const auto micros = std::max<std::int64_t>(left.count(), 1);
    const itimerspec when{.it_value = {micros / 1'000'000, micros % 1'000'000 * 1000}};
    ::timerfd_settime(fd(), 0, &when, nullptr);
  }

  Reading observe() {
    itimerspec when{};
    ::timerfd_gettime(fd(), &when);
    const auto left = std::chrono::seconds{when.it_value.tv_sec} +
                      std::chrono::nanoseconds{when.it_value.tv_nsec};
    const bool has_lapsed = is_armed_ && left <= kill_after() - stop_after();
    if (has_lapsed && !reading_.has_lapsed) ++reading_.lapses;
    reading_.has_lapsed = has_lapsed;
    return reading_;
  }

  const Duration lease_;
  // This clock goes on while the machine is suspended.
  const system::Fd timer_ =
      system::checked(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), "cannot make a timer");
  std::mutex mutex_;
  bool is_armed_ = false;
  Reading reading_;
};

}  // namespace spillway::store::postgres
