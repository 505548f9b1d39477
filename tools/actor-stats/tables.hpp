#pragma once

#include <string>

#include "spillway/stats.hpp"

namespace spillway::tools {

/// Everything that `actor-stats` shows by default.
std::string tables_of(const Stats& stats);

}  // namespace spillway::tools
