#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>

#include "store/stream_log.hpp"

namespace spillway::driver {

/// One publisher's part of an append.
struct Share {
  std::string_view packed;
  std::uint32_t count = 0;
  store::Appended appended;
};

/// Appends the shares as one, so that they cost one row and one sync, and gives each its result.
void append_jointly(store::StreamLog& log, std::span<Share* const> shares, std::optional<Time> due,
                    const system::Deadline& deadline);

/// Joins the appends of threads that publish to one stream at the same time. Thread-safe.
class JointAppender {
 public:
  explicit JointAppender(store::StreamLog& log) : log_{log} {}

  store::Appended append(Share share, system::Instant deadline);

 private:
  /// Its first member stores it, once the group before it is done.
  struct Group {
    std::vector<Share*> shares;
    system::Instant deadline = system::no_deadline;  ///< Of the least patient member.
    std::exception_ptr error;
    /// Its leader holds it until then. Letting go wakes all the members with one system call.
    std::shared_timed_mutex unfinished;
  };

  void join(Share& share, system::Instant deadline);
  void lead(Group& group, Group* before, system::Instant deadline);

  store::StreamLog& log_;
  std::mutex mutex_;
  std::shared_ptr<Group> open_;  ///< It still takes members.
  std::shared_ptr<Group> storing_;
  std::size_t publishers_ = 0;  ///< That were here at the end of the last sync.
  std::condition_variable gathered_;
};

}  // namespace spillway::driver
