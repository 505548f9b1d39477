#pragma once

#include <string>
#include <vector>

#include "spillway/stats.hpp"
#include "store/store.hpp"

namespace spillway::inspect {

/// One thing that holds a route back. Its text may hold users' bytes.
struct Hindrance {
  std::string kind;
  std::string what;
  std::optional<Time> since;
  std::string last_error;
  std::string clears;   ///< When and how it ends by itself.
  std::string command;  ///< That ends it now, if there is one.
};

/// Why a route is slow, the gravest first. It has at least one entry, which may say that all is
/// well. `file` is the topology's name for a shell.
std::vector<Hindrance> diagnose(store::Store& store, const Topology& topology, const Stats& stats,
                                const std::string& route, const std::string& file);

std::string to_json(const std::vector<Hindrance>& hindrances);

}  // namespace spillway::inspect
