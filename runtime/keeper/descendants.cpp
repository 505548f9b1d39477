#include "keeper/descendants.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <vector>

#include "process/spawn.hpp"

namespace spillway::keeper {
namespace {

pid_t parent_of(pid_t pid) {
  const auto path = "/proc/" + std::to_string(pid) + "/stat";
  const system::Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 256> stat{};
  if (::read(file.get(), stat.data(), stat.size() - 1) <= 0) return 0;
  // "pid (name) S ppid", where the name may hold anything.
  const auto name_end = std::string_view{stat.data()}.rfind(')');
  if (name_end == std::string_view::npos) return 0;
  return static_cast<pid_t>(std::strtol(&stat.at(name_end + 3), nullptr, 10));
}

}  // namespace

void signal_descendants(int signal) {
  // Some kernels have no list of a process's children.
  std::multimap<pid_t, pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc"}) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (pid > 0) children.emplace(parent_of(pid), pid);
  }
  const pid_t self = ::getpid();
  // Each with whether it is known to be a descendant.
  for (std::vector<std::pair<pid_t, bool>> parents{{self, true}}; !parents.empty();) {
    const auto [parent, is_known] = parents.back();
    parents.pop_back();
    for (auto [at, end] = children.equal_range(parent); at != end; ++at) {
      // The pid may have been reused since the scan, so it is checked again once it is pinned.
      const auto process = process::open_process(at->second);
      const pid_t parent_now = parent_of(at->second);
      const bool is_ours = parent_now == self || (is_known && parent_now == parent);
      if (is_ours) {
        process::signal_process(process, signal);
        process::signal_process(process, SIGCONT);
      }
      parents.emplace_back(at->second, is_ours);
    }
    children.erase(parent);
  }
}

bool can_find_descendants() {
  std::error_code none;
  return std::filesystem::read_symlink("/proc/self", none) == std::to_string(::getpid());
}

bool reap_children(pid_t spared) {
  while (true) {
    siginfo_t ended{};
    if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return false;
    if (ended.si_pid == 0 || ended.si_pid == spared) return true;
    ::waitpid(ended.si_pid, nullptr, 0);
  }
}

bool kill_descendants(system::Deadline deadline) {
  while (reap_children()) {
    signal_descendants(SIGKILL);
    if (!deadline.pause()) return !reap_children();
  }
  return true;
}

}  // namespace spillway::keeper
