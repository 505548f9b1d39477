#include "driver/joint_append.hpp"

#include <algorithm>
#include <utility>

namespace spillway::driver {
namespace {

/// Publishers that have just been answered tend to come straight back. Waiting this long for them
/// costs less than a sync of their own.
constexpr Duration gathering = std::chrono::microseconds{150};

StoreBusy locked_out() { return StoreBusy{"the stream is locked by another writer"}; }

}  // namespace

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

store::Appended JointAppender::append(Share share, system::Instant deadline) {
  while (true) {
    try {
      join(share, deadline);
      return share.appended;
    } catch (const StoreBusy&) {
      // Its group waited only as long as the least patient of them would.
      if (system::steady_now() >= deadline) throw;
    }
  }
}

void JointAppender::join(Share& share, system::Instant deadline) {
  std::unique_lock lock{mutex_};
  const bool leads = !open_;
  if (leads) open_ = std::make_shared<Group>();
  const auto group = open_;
  group->shares.push_back(&share);
  group->deadline = std::min(group->deadline, deadline);
  if (leads) {
    const auto before = storing_;
    const std::lock_guard leading{group->unfinished};
    lock.unlock();
    lead(*group, before.get(), deadline);
  } else {
    const bool is_last = group->shares.size() == publishers_;
    lock.unlock();
    if (is_last) gathered_.notify_one();
    if (!std::shared_lock{group->unfinished, deadline}) {
      lock.lock();
      if (open_ == group && std::erase(group->shares, &share) > 0) throw locked_out();
      lock.unlock();
    }
  }
  const std::shared_lock finished{group->unfinished};
  if (group->error) std::rethrow_exception(group->error);
}

void JointAppender::lead(Group& group, Group* before, system::Instant deadline) {
  const bool has_turn = before == nullptr || std::shared_lock{before->unfinished, deadline};
  std::unique_lock lock{mutex_};
  if (has_turn) {
    gathered_.wait_for(lock, gathering, [&] { return group.shares.size() >= publishers_; });
    storing_ = open_;
  }
  open_.reset();
  lock.unlock();
  try {
    if (!has_turn) throw locked_out();
    append_jointly(log_, group.shares, std::nullopt,
                   system::Deadline{group.deadline - system::steady_now()});
    lock.lock();
    publishers_ = group.shares.size() + (open_ ? open_->shares.size() : 0);
  } catch (...) {
    group.error = std::current_exception();
  }
}

}  // namespace spillway::driver
