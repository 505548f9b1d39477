#pragma once

#include <string>

#include "system/log.hpp"
#include "text/line_splitter.hpp"

namespace spillway::process {

/// Sends one of a child's pipes to the log, line by line, and keeps its end.
class OutputLog {
 public:
  static constexpr std::size_t longest_line = 8192;

  OutputLog(system::Log& log, const std::string& route, std::string event, const char* channel)
      : log_{log}, route_{route}, event_{std::move(event)}, channel_{channel} {}

  void feed(std::string_view bytes) {
    lines_.feed(bytes, [&](const text::Line& line) { write(line); });
    tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), tail_size));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_size));
  }

  void finish() {
    lines_.finish([&](const text::Line& line) { write(line); });
  }

  void write(const text::Line& line) {
    if (line.text.empty()) return;
    const bool cut = line.cut || line.text.size() > longest_line;
    log_.output(route_, event_, channel_,
                cut ? std::string{line.text.substr(0, longest_line)} + "..." : line.text);
  }

  /// `what`, and then the last that the child wrote here.
  [[nodiscard]] std::string explain(const std::string& what) const {
    const auto end = tail_.find_last_not_of(" \r\n");
    return end == std::string::npos ? what : what + ": " + tail_.substr(0, end + 1);
  }

  void forget_tail() { tail_.clear(); }

 private:
  static constexpr std::size_t tail_size = 2048;

  system::Log& log_;
  const std::string& route_;
  std::string event_;
  const char* channel_;
  text::LineSplitter lines_{longest_line};
  std::string tail_;
};

}  // namespace spillway::process
