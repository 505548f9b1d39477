// spillway-keeper: keeps one worker's children from outliving their attempt or the runtime.
//
// It is two processes. The warden starts the children; the guardian is its parent. Both are
// subreapers, so if either is killed, the other still finds and kills everything below it.

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <exception>

#include "keeper/descendants.hpp"
#include "keeper/warden.hpp"
#include "process/channel.hpp"
#include "process/spawn.hpp"

int main() {
  using namespace spillway;
  struct stat socket {};
  if (::fstat(process::keeper_socket, &socket) != 0 || !S_ISSOCK(socket.st_mode)) {
    std::fputs("spillway-keeper is a helper that Spillway starts by itself\n", stderr);
    return 2;
  }
  if (!keeper::can_find_descendants()) return 1;
  // Only the runtime decides when children stop, also when a whole service is signalled.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE}) std::signal(signal, SIG_IGN);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const auto guardian = process::open_process(::getpid());
  const pid_t warden = ::fork();
  if (warden < 0) return 1;

  int status = 0;
  if (warden == 0) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    try {
      keeper::serve_runtime(::dup(guardian.get()));
    } catch (const std::exception&) {
      status = 1;
    }
  } else {
    const auto watched = process::open_process(warden);
    struct stat fence {};
    const bool has_fence = ::fstat(process::keeper_fence, &fence) == 0 && !S_ISCHR(fence.st_mode);
    std::array<pollfd, 3> ends{{{watched.get(), POLLIN, 0},
                                {process::keeper_socket, POLLRDHUP, 0},
                                {has_fence ? process::keeper_fence : -1, POLLIN, 0}}};
    while (ends[0].revents == 0 && ends[1].revents == 0 && ends[2].revents == 0)
      system::poll_until(ends, system::no_deadline);
    // A warden that is well ends by itself at once, which saves a scan of all processes.
    system::poll_until(std::span{ends}.first(1),
                       system::steady_now() + std::chrono::milliseconds{20});
  }
  while (!keeper::kill_descendants(system::Deadline{std::chrono::milliseconds{200}})) ::sleep(1);
  return status;
}
