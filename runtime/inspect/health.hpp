#pragma once

#include <cmath>

#include "spillway/stats.hpp"
#include "spillway/topology.hpp"

namespace spillway::inspect {

inline Duration lag_of(const RouteStats& route) {
  return Duration{std::llround(route.lag_seconds * 1e6)};
}

/// What monitoring should raise, one line each.
std::vector<std::string> health_problems(const Topology& topology, const Stats& stats);
std::string health_json(const std::vector<std::string>& problems);

}  // namespace spillway::inspect
