#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>

#include "core/position.hpp"

namespace spillway::store::sqlite {

/// Where a chunk's events are, if they are not in its row.
struct Extent {
  core::Offset segment = 0;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;

  bool operator==(const Extent&) const = default;
};

/// What a store last wrote to its segments, so that routes which keep up read no disk. Thread-safe.
class RecentChunks {
 public:
  struct Copy {
    const void* stream = nullptr;
    Extent extent;
    std::shared_ptr<const char> bytes;
  };

  void add(Copy copy) {
    constexpr std::size_t most_bytes = std::size_t{6} << 20U;
    const std::lock_guard lock{mutex_};
    bytes_ += copies_.emplace_back(std::move(copy)).extent.size;
    for (; bytes_ > most_bytes; copies_.pop_front()) bytes_ -= copies_.front().extent.size;
  }

  /// Null if it is not among them.
  std::shared_ptr<const char> find(const void* stream, const Extent& extent) {
    const std::lock_guard lock{mutex_};
    const auto found = std::find_if(copies_.rbegin(), copies_.rend(), [&](const Copy& copy) {
      return copy.stream == stream && copy.extent == extent;
    });
    return found == copies_.rend() ? nullptr : found->bytes;
  }

 private:
  std::mutex mutex_;
  std::deque<Copy> copies_;
  std::size_t bytes_ = 0;
};

}  // namespace spillway::store::sqlite
