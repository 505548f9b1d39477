#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/event_batch.hpp"
#include "store/store.hpp"
#include "tools/http/exchange.hpp"

namespace spillway::http {

/// Publishes the requests for one stream on a thread of its own. Those that arrive during one sync
/// share the next, and each is answered only once it is durable.
class StreamWriter {
 public:
  struct Job {
    core::EventBatch batch;
    std::uint32_t count = 0;
    std::optional<Time> due;
    Respond respond;
  };

  StreamWriter(store::Store& store, std::string stream);

  void add(Job job);

 private:
  void run(const std::stop_token& stop);
  void write(std::span<Job> jobs);

  store::Store& store_;
  std::string stream_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Job> waiting_;
  std::jthread thread_;
};

}  // namespace spillway::http
