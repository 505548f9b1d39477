#pragma once

#include <deque>

#include "core/blame.hpp"
#include "core/entry.hpp"

namespace spillway::core {

/// The events that wait for nothing but a worker, sorted by what they need from it.
struct ReadyQueues {
  using Queue = std::deque<Entry*>;

  Queue isolated;  ///< Suspected of crashing the runtime.
  Queue suspects;  ///< Suspected of killing a worker.
  Queue urgent;
  Queue slow_retries;
  Queue retries;
  Queue fresh;

  Queue& queue_for(const Entry& entry) {
    if (entry.mark.crashes >= crashes_before_isolation) return isolated;
    if (entry.mark.alone) return suspects;
    if (entry.history && entry.history->timed_out && !entry.urgent) return slow_retries;
    if (entry.urgent) return urgent;
    return entry.is_retry() ? retries : fresh;
  }

  void push(Entry& entry) {
    entry.state = Entry::State::ready;
    queue_for(entry).push_back(&entry);
  }

  /// Those that may share a worker.
  [[nodiscard]] std::size_t ordinary() const {
    return urgent.size() + retries.size() + fresh.size();
  }
};

}  // namespace spillway::core
