#include "system/folder_watch.hpp"

#include <sys/inotify.h>

#include <array>
#include <cstring>
#include <set>

#include "system/clock.hpp"

namespace spillway::system {

FolderWatch::FolderWatch(const std::filesystem::path& folder, std::uint32_t inotify_mask,
                         std::function<void(const std::string&)> changed)
    : inotify_{::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)} {
  if (::inotify_add_watch(inotify_.get(), folder.c_str(), inotify_mask) < 0) return;
  std::ignore = stop_.fd();  // If that fails, it must be here, and not on the thread.
  thread_ = std::thread{[this, changed = std::move(changed)] { run(changed); }};
}

FolderWatch::~FolderWatch() {
  if (!thread_.joinable()) return;
  stop_.signal();
  thread_.join();
}

void FolderWatch::run(const std::function<void(const std::string&)>& changed) const {
  block_signals();
  std::array<pollfd, 2> fds{{{stop_.fd(), POLLIN, 0}, {inotify_.get(), POLLIN, 0}}};
  std::array<char, 8192> buffer{};
  while (true) {
    poll_until(fds, no_deadline);
    if (fds[0].revents != 0) return;
    std::set<std::string> names;
    for (auto bytes = read_some(inotify_.get(), buffer).value_or(""); !bytes.empty();) {
      inotify_event event;
      std::memcpy(&event, bytes.data(), sizeof event);
      if (event.len > 0) names.emplace(bytes.data() + sizeof event);
      bytes.remove_prefix(sizeof event + event.len);
    }
    for (const auto& name : names) changed(name);
  }
}

}  // namespace spillway::system
