#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "spillway/records.hpp"

namespace spillway::system {

/// Writes log lines on a thread of its own, so that a log which nobody reads stops nothing.
/// Past a bounded queue it drops lines, and says how many once it can. Thread-safe.
class Log {
 public:
  using Sink = std::function<void(std::string_view lines)>;

  /// With no sink, lines go to standard error.
  explicit Log(bool as_json, Sink sink = {});
  /// Waits for the queue to empty while the sink makes progress.
  ~Log();
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;

  void notice(const Notice& notice);
  /// One line that a child wrote to `channel`. `event` may be empty.
  void output(const std::string& route, std::string_view event, const char* channel,
              std::string_view line);

 private:
  struct Queue;

  void push(const std::string& line, bool is_output);

  std::shared_ptr<Queue> queue_;
};

/// A notice as one JSON object, with its kind under `kind_key`.
std::string notice_json(const Notice& notice, std::string_view kind_key = "kind");

}  // namespace spillway::system
