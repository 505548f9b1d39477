#pragma once

#include <sys/types.h>

#include "system/clock.hpp"

// For a subreaper, which every orphan below it comes back to. No other process can be reached.
namespace spillway::keeper {

void signal_descendants(int signal);

/// Reaps the children that have ended, except `spared`. False if there are none left at all.
bool reap_children(pid_t spared = 0);

/// Kills and reaps until no child is left. False if some outlive the deadline.
bool kill_descendants(system::Deadline deadline);

/// False if /proc is missing, or is that of another PID namespace and so would name strangers.
bool can_find_descendants();

}  // namespace spillway::keeper
