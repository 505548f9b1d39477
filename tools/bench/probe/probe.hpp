#pragma once

#include <algorithm>
#include <functional>
#include <semaphore>
#include <span>
#include <string>
#include <vector>

#include "spillway/error.hpp"
#include "system/clock.hpp"

namespace spillway::bench {

using Batch = std::span<const std::string>;

/// What one run of Spillway or of a peer is given.
struct Load {
  std::string target;  ///< A topology, a socket or a URL.
  std::vector<std::string> events;
  std::size_t producers = 1;

  /// A thousand events, or fewer if they are large.
  [[nodiscard]] std::size_t batch_size() const {
    return std::clamp<std::size_t>((std::size_t{8} << 20U) / events.at(0).size(), 1, 1000);
  }
};

inline void require(bool holds, const char* what) {
  if (!holds) throw Error{what};
}

/// Events a second.
double rate_of(const Load& load, const std::function<void()>& run);
/// Has each of the load's producers publish its share of the events, that many at a time.
void produce(const Load& load, std::size_t at_a_time,
             const std::function<void(std::size_t producer, Batch)>& publish);
/// Publishes one event at a time to a consumer that is idle, and prints how long each took to
/// arrive.
class Stopwatch {
 public:
  void arrived();
  void run(const Load& load, const std::function<void(const std::string&)>& publish);

 private:
  std::binary_semaphore has_arrived_{0};
  system::Instant arrival_;
};

// Each prints one JSON object, and throws unless every event was handled.
void through_handler(const Load& load);
void through_limit(const Load& load);
void singly_to_handler(const Load& load);
void wake_handler(const Load& load);
void through_redis(const Load& load);
void singly_to_redis(const Load& load);
void wake_redis(const Load& load);
void through_jetstream(const Load& load);
void through_pipes(const Load& load);

/// A serve worker that does nothing, but wait that long over each request.
void serve(Duration wait);

}  // namespace spillway::bench
