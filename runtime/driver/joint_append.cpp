#include "driver/joint_append.hpp"

#include <algorithm>
#include <utility>

namespace spillway::driver {

void append_jointly(store::StreamLog& log, std::span<Share* const> shares, std::optional<Time> due,
                    const system::Deadline& deadline) {
  std::string packed;
  for (const Share* share : shares) packed += share->packed;
  const store::Appended all = log.append({.packed = packed, .due = due}, deadline);
  auto left_out = all.left_out.begin();
  core::Offset first = all.first;
  std::uint32_t end = 0;
  for (Share* share : shares) {
    end += share->count;
    const auto next = std::lower_bound(left_out, all.left_out.end(), end);
    const auto duplicates = static_cast<std::uint32_t>(next - std::exchange(left_out, next));
    share->appended = {due ? 0 : first, share->count - duplicates, duplicates};
    first += share->appended.stored;
  }
}

void JointAppender::Waiter::wake() {
  const std::lock_guard lock{mutex};
  is_woken = true;
  woken.notify_one();
}

bool JointAppender::Waiter::wait_until(system::Instant time) {
  std::unique_lock lock{mutex};
  const auto has_come = [&] { return std::exchange(is_woken, false); };
  if (time != system::no_deadline) return woken.wait_until(lock, time, has_come);
  woken.wait(lock, has_come);
  return true;
}

store::Appended JointAppender::append(const Share& share, system::Instant deadline) {
  while (true) {
    Waiter own{share, deadline};
    join(own);
    try {
      if (own.error) std::rethrow_exception(own.error);
      return own.share.appended;
    } catch (const StoreBusy&) {
      // Its group waited only as long as the least patient of them would.
      if (system::steady_now() >= deadline) throw;
    }
  }
}

void JointAppender::join(Waiter& own) {
  std::unique_lock lock{mutex_};
  if (std::exchange(has_leader_, true)) {
    waiting_.push_back(&own);
    lock.unlock();
    if (!own.wait_until(own.deadline)) {
      lock.lock();
      if (std::erase(waiting_, &own) > 0) throw StoreBusy{"the stream is locked by another writer"};
      lock.unlock();
      own.wait_until(system::no_deadline);
    }
  } else {
    lock.unlock();
  }
  if (!own.is_done) lead(own);
}

void JointAppender::lead(Waiter& own) {
  std::unique_lock lock{mutex_};
  auto group = std::exchange(waiting_, {});
  lock.unlock();
  std::vector shares{&own.share};
  system::Instant deadline = own.deadline;
  for (Waiter* waiter : group) {
    shares.push_back(&waiter->share);
    deadline = std::min(deadline, waiter->deadline);
  }
  try {
    append_jointly(log_, shares, std::nullopt, system::Deadline{deadline - system::steady_now()});
  } catch (...) {
    own.error = std::current_exception();
  }
  // The next sync begins while this group is being woken.
  lock.lock();
  has_leader_ = !waiting_.empty();
  Waiter* next = has_leader_ ? waiting_.front() : nullptr;
  if (has_leader_) waiting_.erase(waiting_.begin());
  lock.unlock();
  if (next != nullptr) next->wake();
  for (Waiter* waiter : group) {
    waiter->error = own.error;
    waiter->is_done = true;
    waiter->wake();
  }
}

}  // namespace spillway::driver
