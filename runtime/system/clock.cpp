#include "system/clock.hpp"

#include <algorithm>
#include <thread>

namespace spillway::system {

bool Deadline::pause() {
  if (passed()) return false;
  std::this_thread::sleep_for(pause_);
  pause_ = std::min<Duration>(pause_ + pause_ / 8, std::chrono::milliseconds{5});
  return true;
}

void poll_until(std::span<pollfd> fds, Instant deadline) {
  const auto wait = std::max(deadline - steady_now(), Duration::zero()).count();
  const timespec timeout{.tv_sec = wait / 1'000'000, .tv_nsec = wait % 1'000'000 * 1000};
  for (pollfd& fd : fds) fd.revents = 0;
  ::ppoll(fds.data(), fds.size(), deadline == no_deadline ? nullptr : &timeout, nullptr);
}

}  // namespace spillway::system
