#pragma once

#include "store/store.hpp"

// Deletes events from streams. Each step is short, and returns true if more is left to delete.
namespace spillway::driver {

inline bool has_caps(const StreamSpec& spec) {
  return spec.retention.max_size || spec.retention.max_age;
}

/// Applies `max_size` and `max_age`, whatever routes still need.
bool enforce_caps(store::StreamLog& log, const StreamSpec& spec, Time now);

inline void enforce_caps_fully(store::StreamLog& log, const StreamSpec& spec) {
  while (has_caps(spec) && enforce_caps(log, spec, system::wall_now())) {
  }
}

/// Deletes what every route settled more than `keep` ago. A route that the topology no longer
/// names counts until it is forgotten.
bool trim_settled(store::Store& store, const Topology& topology, const std::string& stream,
                  Time now);

}  // namespace spillway::driver
