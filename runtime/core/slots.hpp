#pragma once

#include <algorithm>
#include <vector>

#include "core/entry.hpp"
#include "core/work.hpp"

namespace spillway::core {

struct Slot {
  bool open = false;
  bool stalled = false;
  bool exclusive = false;  ///< Its one attempt must share the worker with no other.
  std::uint32_t rank = 0;  ///< Its place among the workers of its node.
  std::uint32_t attempts = 0;
  std::uint64_t events = 0;
};

/// The route's workers, and how much work each may hold.
///
/// A commit and a thread's wake-up take longer than a quick attempt does, so a worker holds a queue
/// of claimed attempts that lasts it a few milliseconds. Slow attempts are handed out one by one.
class Slots {
 public:
  explicit Slots(const Policy& policy) : policy_{policy}, slots_(policy.workers) {}

  /// A claim may name a slot that the topology no longer has. Such a slot never opens.
  Slot& operator[](std::uint32_t index) {
    if (index >= slots_.size()) slots_.resize(index + 1);
    return slots_[index];
  }

  void set_open(std::uint32_t index, bool open);
  /// How many workers the route has, on all nodes.
  [[nodiscard]] std::uint32_t workers() const { return std::max(policy_.workers, open_count_); }

  void claim(std::uint32_t index, Entry& entry, bool opens_attempt);
  void release(Entry& entry);

  /// Learns how long attempts take.
  void pace(const Report& report, std::uint32_t index, std::size_t attempts);

  /// How many more attempts a slot may take.
  [[nodiscard]] std::uint32_t room(const Slot& slot) const;
  /// The open slots with room, emptiest first, and then from each node in turn.
  [[nodiscard]] std::vector<std::uint32_t> with_room() const;

  /// The attempts that a worker holds when all is well.
  [[nodiscard]] std::uint32_t depth() const { return policy_.attempts_per_worker + queued_; }
  /// Fewer attempts than this are done sooner than a second worker could be woken for them.
  [[nodiscard]] std::uint32_t least_share() const;
  [[nodiscard]] std::uint32_t exclusive_count() const { return exclusive_count_; }
  void make_exclusive(Slot& slot);

  [[nodiscard]] std::uint64_t claimed() const { return claimed_; }
  /// The claimed events that workers can have started.
  [[nodiscard]] std::uint64_t in_flight() const;

 private:
  const Policy& policy_;
  std::vector<Slot> slots_;
  std::uint32_t open_count_ = 0;
  std::uint32_t queued_ = 0;
  std::uint32_t per_millisecond_ = 0;  ///< Attempts that one worker got through.
  std::uint32_t exclusive_count_ = 0;
  std::uint64_t claimed_ = 0;
  std::uint64_t serial_ = 0;
};

}  // namespace spillway::core
