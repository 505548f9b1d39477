#pragma once

#include "jobs/job_commands.hpp"
#include "process/launcher.hpp"
#include "topology/resolve.hpp"

namespace spillway::jobs {

/// How the children of a route or a job are started.
inline process::Launcher::Settings launch_settings(
    const Topology& topology, const std::string& route, const std::filesystem::path& keeper,
    decltype(process::Launcher::Settings::warn) warn) {
  auto environment = topology.routes.at(route).env;
  environment["SPILLWAY_ROUTE"] = route;
  for (const char* name : process::per_child_variables) environment.erase(name);
  if (topology.jobs.contains(route)) environment["SPILLWAY_PINS"] = pins_folder(topology, route);
  return {process::find_keeper(keeper), topology.folder, std::move(environment),
          topology::node_folder(topology) / "keepers" / route, std::move(warn)};
}

}  // namespace spillway::jobs
