#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <stop_token>
#include <thread>

#include "system/clock.hpp"
#include "system/fd.hpp"

namespace spillway::tools {

/// Turns SIGTERM, SIGINT and the end of a lifetime into a stop request. Make it before any other
/// thread, since it blocks those signals for the threads that follow.
class Signals {
 public:
  struct Options {
    std::optional<Duration> lifetime;
    /// Gets each further signal. Without it, a command that is still stuck two seconds after the
    /// request, as on a full pipe, is ended with exit code 1.
    std::function<void()> on_second;
    /// Without it, SIGHUP stops too.
    std::function<void()> on_hangup;
  };

  explicit Signals(Options options = {});
  ~Signals();

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }
  [[nodiscard]] bool stopped() const { return stop_.stop_requested(); }
  [[nodiscard]] bool is_out_of_time() const { return stopped() && signal_ == 0; }
  /// Such as `SIGTERM`.
  [[nodiscard]] std::string cause() const;

  /// Signalled at the stop, and by whatever else the command waits for.
  [[nodiscard]] const system::Wakeup& wakeup() const { return wakeup_; }
  /// Returns at `wakeup`, or after `most`.
  void wait(Duration most) const;

 private:
  void run();

  Options options_;
  system::Fd signals_;
  system::Wakeup wakeup_;
  system::Wakeup finished_;
  std::stop_source stop_;
  std::atomic<int> signal_ = 0;
  std::thread thread_;
};

}  // namespace spillway::tools
