#pragma once

#include <cstdint>
#include <filesystem>

#include "system/clock.hpp"
#include "system/fd.hpp"

namespace spillway::system {

/// Locks on single bytes of a file. They belong to the open file, so they pass to whoever is given
/// its descriptor, and end when the last holder dies.
class LockFile {
 public:
  /// How long a process that was just killed may take to let go.
  static constexpr Duration dying_holder = std::chrono::milliseconds{300};

  explicit LockFile(const std::filesystem::path& path);

  [[nodiscard]] bool try_lock(std::int64_t byte = 0) const;
  /// False if the deadline comes first.
  [[nodiscard]] bool lock(Deadline deadline) const {
    while (!try_lock()) {
      if (!deadline.pause()) return false;
    }
    return true;
  }
  /// Takes a lock that others may share, and that `is_held_elsewhere` sees.
  void share() const;
  void unlock(std::int64_t byte = 0) const;
  [[nodiscard]] bool is_held_elsewhere() const;
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  Fd fd_;
};

}  // namespace spillway::system
