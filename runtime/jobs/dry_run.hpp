#pragma once

#include <functional>
#include <stop_token>

#include "spillway/topology.hpp"
#include "system/log.hpp"

namespace spillway::jobs {

struct DryRun {
  std::uint64_t pages = 0;
  std::uint64_t items = 0;
  std::uint64_t filtered = 0;
  /// `list` gave the same full page again, so only a real run can show what comes after it.
  bool list_repeats = false;
};

/// Runs the pins, into a folder of its own, and the list, and visits each item that a real run
/// would give to its worker. It runs no worker and stores nothing. Throws RunFailed.
DryRun dry_run(const Topology& topology, const std::string& job,
               const std::filesystem::path& keeper, system::Log& log, const std::stop_token& stop,
               const std::function<void(std::string_view item)>& visit);

}  // namespace spillway::jobs
