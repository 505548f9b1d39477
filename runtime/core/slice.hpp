#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/progress.hpp"

// What passes between a route and its drain.
namespace spillway::core {

struct Demand {
  Offset from = 1;
  std::size_t events = 0;
  std::vector<Landmark> landmarks;
};

struct SliceEvent {
  Offset offset = 0;
  Time published;
  std::string_view key;
  std::string_view data;
};

/// The offsets from `from` to `through`. Those that are not among `events` were filtered out.
struct Slice {
  Offset demanded = 1;
  Offset from = 1;  ///< Past `demanded` if retention took the events between.
  Offset through = 0;
  bool at_end = false;  ///< The stream had nothing more.
  /// Set if the stream was replaced: it is no longer what the route read after this offset.
  std::optional<Offset> diverged_after;
  std::vector<SliceEvent> events;
  std::shared_ptr<const std::string> storage;
  std::vector<Landmark> landmarks;

  [[nodiscard]] bool has_news() const { return through >= demanded || diverged_after; }
};

}  // namespace spillway::core
