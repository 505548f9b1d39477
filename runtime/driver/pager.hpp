#pragma once

#include "core/route.hpp"
#include "store/route_store.hpp"

namespace spillway::driver {

/// Loads what a route's core asks for. The store must hold all that the core has done so far.
class Pager {
 public:
  Pager(core::Route& route, store::RouteStore& state, core::Now now)
      : route_{route}, state_{state}, now_{now} {}

  void load(const core::Slice& slice);
  void load_marked_rows(const std::vector<core::Span>& spans);
  void load_due();

  /// Whichever generation they are of.
  void load_rows_of(core::Offset offset);

 private:
  void load_gates(std::span<const std::string_view> keys);
  /// Each returns the earliest due time of what it leaves out.
  Time load_due_gates(core::Tempo tempo, std::size_t room);
  Time load_due_rows(core::Tempo tempo, std::size_t room);
  void feed_lanes();

  core::Route& route_;
  store::RouteStore& state_;
  core::Now now_;
};

}  // namespace spillway::driver
