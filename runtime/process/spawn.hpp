#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "spillway/topology.hpp"
#include "system/fd.hpp"

namespace spillway::process {

struct Spawned {
  pid_t pid = 0;
  int error = 0;  ///< The errno, if it did not start.
};

/// Starts a program in a session of its own, with default signals, with `fds` as its
/// descriptors from 0 up (-1 is /dev/null), and with no others. It never forks, so it is quick and
/// safe in a large threaded program.
Spawned spawn(const Command& command, std::span<const std::string> environment,
              const std::string& folder, std::span<const int> fds);

/// This process's environment, as `NAME=value`.
std::vector<std::string> own_environment();

/// A handle that stays true to the process even if its pid is reused.
system::Fd open_process(pid_t pid);
void signal_process(const system::Fd& process, int signal);

}  // namespace spillway::process
