#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "core/position.hpp"

namespace spillway::worker {

/// The handler threads that were asked to stop and have not returned yet. Thread-safe.
class StuckThreads {
 public:
  using Id = const void*;

  void add(Id thread, std::vector<core::Offset> events) {
    const std::lock_guard lock{mutex_};
    events_[thread] = std::move(events);
    any_ = true;
  }

  void remove(Id thread) {
    const std::lock_guard lock{mutex_};
    events_.erase(thread);
    any_ = !events_.empty();
    returned_.notify_all();
  }

  /// Whether one still has this event after a short wait.
  bool holds(core::Offset event, Duration wait) {
    if (!any_.load(std::memory_order_relaxed)) return false;
    std::unique_lock lock{mutex_};
    return !returned_.wait_for(lock, wait, [&] {
      return std::none_of(events_.begin(), events_.end(), [&](const auto& thread) {
        return std::count(thread.second.begin(), thread.second.end(), event) > 0;
      });
    });
  }

  /// The first event of each that is left after a short wait.
  std::vector<core::Offset> remaining(Duration wait = {}) {
    std::unique_lock lock{mutex_};
    returned_.wait_for(lock, wait, [&] { return events_.empty(); });
    std::vector<core::Offset> firsts;
    firsts.reserve(events_.size());
    for (const auto& [thread, events] : events_) firsts.push_back(events.front());
    return firsts;
  }

 private:
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::map<Id, std::vector<core::Offset>> events_;
};

}  // namespace spillway::worker
