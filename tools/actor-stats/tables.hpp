#pragma once

#include <string>

#include "inspect/diagnose.hpp"
#include "spillway/stats.hpp"

namespace spillway::tools {

/// Everything that `actor-stats` shows by default.
std::string tables_of(const Stats& stats);

/// What `--why` shows.
std::string explanation_of(const Stats& stats, const std::string& name,
                           const std::vector<inspect::Hindrance>& hindrances);

}  // namespace spillway::tools
