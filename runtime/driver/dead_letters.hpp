#pragma once

#include <functional>
#include <optional>
#include <string>

#include "store/store.hpp"

namespace spillway::driver {

DeadLetter dead_letter_of(const core::DeadRow& dead, const std::string& route,
                          const std::string& stream);
DeadLetter dead_letter_of(const store::Unreadable& line, const std::string& stream);

/// The format of a stream, which may be gone from the topology.
inline Format format_of(const Topology& topology, const std::string& stream) {
  return topology.streams.contains(stream) ? topology.streams.at(stream).format : Format::json;
}

/// One line of JSON. `format` is that of the letter's stream.
std::string dead_letter_json(const DeadLetter& letter, Format format);

/// Walks through a route's dead letters that pass a filter, oldest event first, a page at a time.
class DeadScan {
 public:
  DeadScan(store::RouteStore& state, const core::Progress& progress, DeadFilter filter);

  /// May be empty before the end.
  std::vector<core::DeadRow> next_page();
  [[nodiscard]] bool at_end() const { return next_ == core::no_position; }

 private:
  store::RouteStore& state_;
  DeadFilter filter_;
  std::vector<core::Position> wanted_;  ///< Of the filter's events, last first.
  core::Position next_ = 0;
};

/// Visits the dead letters of a route, or the unreadable lines of a stream of that name, or all
/// that there are if `name` is empty, until `visit` returns false.
void each_dead_letter(store::Store& store, const Topology& topology, const std::string& name,
                      const DeadFilter& filter,
                      const std::function<bool(const DeadLetter&)>& visit);

/// Deletes a stream's unreadable lines that pass the filter. Returns how many.
std::uint64_t drop_unreadable(store::Store& store, const std::string& stream,
                              const DeadFilter& filter);

}  // namespace spillway::driver
