#pragma once

#include <vector>

#include "core/route_parts.hpp"

namespace spillway::core {

/// Decides which ready event goes to which worker.
class Dispatcher {
 public:
  explicit Dispatcher(RouteParts& parts) : parts_{parts} {}

  /// Claims as much as the workers have room for.
  std::vector<Assignment> dispatch(Now now);

  /// For a turn in which nothing may start.
  void rest();

  /// When something that the last `dispatch` held back may go.
  [[nodiscard]] Time next_wake() const { return next_wake_; }

  /// The last `dispatch` left a worker idle for want of an event.
  [[nodiscard]] bool is_starved() const { return starved_; }

 private:
  using Queue = ReadyQueues::Queue;

  void fill(Assignment& assignment, std::uint32_t attempts);
  void give_alone(Assignment& assignment, Queue& queue);
  /// The queue whose first event needs a worker to itself and may have one now.
  Queue* next_alone();
  Queue* next_ordinary();
  bool may_retry();
  /// Starts an attempt with the queue's first event. Returns its last event, or null if it could
  /// not start.
  Entry* open_attempt(Assignment& assignment, Queue& queue);
  Entry* fill_batch(Assignment& assignment, Entry& first, Queue* queue);
  bool take_first(Assignment& assignment, Queue& queue, bool opens_attempt);
  Entry* take_follower(Assignment& assignment, const Entry& entry, bool opens_attempt);
  void claim(Assignment& assignment, Entry& entry, bool opens_attempt);
  [[nodiscard]] bool is_expired(const Entry& entry) const;
  void wake_at(Time time) { next_wake_ = std::min(next_wake_, time); }

  RouteParts& parts_;
  Now now_;
  Time next_wake_ = never;
  bool limited_ = false;  ///< A limit stops the whole route for the rest of this dispatch.
  bool starved_ = false;
  bool retry_went_last_ = false;
  bool last_retry_was_slow_ = false;
};

/// Adds a claimed entry to an assignment.
void add_task(Assignment& assignment, const Entry& entry);

}  // namespace spillway::core
