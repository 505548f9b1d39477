#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <thread>

#include "system/fd.hpp"

namespace spillway::system {

/// Calls back, on a thread of its own, with the name of each file that changes in a folder.
/// It is a hint: the system may have no watch to spare, or drop events, so its users also poll.
class FolderWatch {
 public:
  FolderWatch(const std::filesystem::path& folder, std::uint32_t inotify_mask,
              std::function<void(const std::string&)> changed);
  ~FolderWatch();

  [[nodiscard]] bool is_watching() const { return thread_.joinable(); }

 private:
  void run(const std::function<void(const std::string&)>& changed) const;

  Fd inotify_;
  Wakeup stop_;
  std::thread thread_;
};

}  // namespace spillway::system
