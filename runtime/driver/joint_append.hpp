#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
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

  store::Appended append(const Share& share, system::Instant deadline);

 private:
  struct Waiter {
    Share share;
    system::Instant deadline;
    std::exception_ptr error;
    bool is_done = false;
    std::mutex mutex;
    std::condition_variable woken;
    bool is_woken = false;

    void wake();
    /// False if the time came first.
    bool wait_until(system::Instant time);
  };

  void join(Waiter& own);
  void lead(Waiter& own);

  store::StreamLog& log_;
  std::mutex mutex_;
  std::vector<Waiter*> waiting_;
  bool has_leader_ = false;
};

}  // namespace spillway::driver
