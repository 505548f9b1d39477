#pragma once

#include "core/slice.hpp"
#include "store/stream_log.hpp"
#include "text/json_reader.hpp"

namespace spillway::driver {

/// A route's `match`.
class Filter {
 public:
  explicit Filter(const RouteSpec& route) : route_{route} {}
  bool allows(std::string_view data);

 private:
  const RouteSpec& route_;
  text::JsonReader json_;
};

/// Answers a route's demand from its stream, and notices if the cursor no longer fits it.
core::Slice read_slice(store::StreamLog& log, const core::Demand& demand, Filter& filter);

/// The last offset known to be what a route read, if the stream was replaced since.
std::optional<core::Offset> divergence_of(store::StreamLog& log,
                                          std::span<const core::Landmark> landmarks);

/// What identifies the stream for a cursor that is put just before `offset`.
std::vector<core::Landmark> landmarks_before(store::StreamLog& log, core::Offset offset);

}  // namespace spillway::driver
