#pragma once

#include <sqlite3.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace spillway::tests {

/// While it exists, databases and segments are written through it. It knows what a power cut would
/// leave of each file, and can fail as a disk does.
class FaultyDisk {
 public:
  using Image = std::map<std::filesystem::path, std::string>;

  FaultyDisk();
  ~FaultyDisk();

  static std::string content_of(const std::filesystem::path& file);

  /// Called just before and just after each sync, with each file as it was last synced.
  std::function<void(const Image&)> at_sync;
  std::atomic<int> write_error = SQLITE_OK;
  std::atomic<int> sync_error = SQLITE_OK;
  std::atomic<int> read_error = SQLITE_OK;
  std::atomic<bool> fails_commits = false;
  std::atomic<bool> fails_checkpoints = false;

  // For the system calls that the linker diverts.
  static inline std::atomic<FaultyDisk*> current = nullptr;
  int sync(const std::filesystem::path& file);
  void sync_names_in(const std::filesystem::path& folder);

 private:
  struct OpenFile {
    std::filesystem::path path;
    const sqlite3_io_methods* real = nullptr;
    sqlite3_io_methods own{};
  };

  static FaultyDisk& self() { return *current; }
  static const OpenFile& about(sqlite3_file* file);
  static int open(sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags, int* out);
  static int remove(sqlite3_vfs* vfs, const char* name, int sync_folder);

  sqlite3_vfs* real_ = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs_ = *real_;
  std::mutex mutex_;
  std::map<sqlite3_file*, OpenFile> files_;
  std::recursive_mutex syncing_;
  Image synced_;
  std::set<std::filesystem::path> named_segments_;
  bool is_calling_ = false;
};

}  // namespace spillway::tests
