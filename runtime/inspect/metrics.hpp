#pragma once

#include <string>

#include "spillway/stats.hpp"

namespace spillway::inspect {

/// In the Prometheus text format. Labels are names from the topology, so they need no escaping.
std::string metrics_of(const Stats& stats);

}  // namespace spillway::inspect
