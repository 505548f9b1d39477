#pragma once

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "system/fd.hpp"

namespace spillway::keeper {

/// Has the kernel kill a child's process group when this process ends, however it does. That covers
/// both processes of a keeper being killed at once, though not for a descendant that has left the
/// group.
///
/// Whichever end of the socket is closed first signals the owner of the other. The kernel remembers
/// the group itself and not its number, so the signal can reach no later group.
class Tripwire {
 public:
  Tripwire() {
    std::array<int, 2> fds{-1, -1};
    ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data());
    ends_ = {system::Fd{fds[0]}, system::Fd{fds[1]}};
    for (const system::Fd& end : ends_) {
      ::fcntl(end.get(), F_SETSIG, SIGKILL);
      ::fcntl(end.get(), F_SETFL, O_ASYNC);
    }
  }

  /// The child must lead its group, and not have been reaped.
  void aim_at(pid_t child) {
    for (const system::Fd& end : ends_) ::fcntl(end.get(), F_SETOWN, -child);
  }

 private:
  std::array<system::Fd, 2> ends_;
};

}  // namespace spillway::keeper
