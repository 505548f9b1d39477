#pragma once

#include <sqlite3.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>

namespace spillway::tests {

/// While it exists, SQLite writes through it. It knows what a power cut would leave of each file,
/// and can fail as a disk does.
class FaultyDisk {
 public:
  using Image = std::map<std::filesystem::path, std::string>;

  FaultyDisk() {
    current = this;
    vfs_.zName = "faulty";
    vfs_.xOpen = open;
    vfs_.xDelete = remove;
    sqlite3_vfs_register(&vfs_, 1);
  }
  ~FaultyDisk() {
    sqlite3_vfs_unregister(&vfs_);
    sqlite3_vfs_register(real_, 1);
  }

  static std::string content_of(const std::filesystem::path& file) {
    return (std::ostringstream{} << std::ifstream{file}.rdbuf()).str();
  }

  /// Called just before and just after each sync, with each file as it was last synced.
  std::function<void(const Image&)> at_sync;
  std::atomic<int> write_error = SQLITE_OK;
  std::atomic<int> sync_error = SQLITE_OK;
  std::atomic<int> read_error = SQLITE_OK;
  std::atomic<bool> fails_checkpoints = false;

 private:
  static int open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* out) {
    const int result = current->real_->xOpen(current->real_, name, file, flags, out);
    if (result != SQLITE_OK || name == nullptr) return result;
    const std::lock_guard lock{current->mutex_};
    OpenFile& opened = current->files_[file] = {name, file->pMethods, *file->pMethods};
    opened.own.xRead = [](sqlite3_file* at, void* bytes, int size, sqlite3_int64 offset) {
      const int error = current->read_error;
      return error != SQLITE_OK ? error : about(at).real->xRead(at, bytes, size, offset);
    };
    opened.own.xWrite = [](sqlite3_file* at, const void* bytes, int size, sqlite3_int64 offset) {
      const int error = current->write_error;
      // A write that fails may have got half way.
      const int written =
          about(at).real->xWrite(at, bytes, error != SQLITE_OK ? size / 2 : size, offset);
      return error != SQLITE_OK ? error : written;
    };
    opened.own.xSync = sync;
    file->pMethods = &opened.own;
    return result;
  }

  static int sync(sqlite3_file* file, int /*flags*/) {
    const std::lock_guard lock{current->syncing_};
    if (current->at_sync && !std::exchange(current->is_calling_, true)) {
      current->at_sync(current->synced_);
      current->synced_[about(file).path] = content_of(about(file).path);
      current->at_sync(current->synced_);
      current->is_calling_ = false;
    }
    const bool is_database = about(file).path.extension() == ".db";
    return is_database && current->fails_checkpoints ? SQLITE_IOERR_FSYNC
                                                     : current->sync_error.load();
  }

  static int remove(sqlite3_vfs* /*vfs*/, const char* name, int sync_folder) {
    const std::lock_guard lock{current->syncing_};
    if (current->at_sync) current->synced_.erase(name);
    return current->real_->xDelete(current->real_, name, sync_folder);
  }

  struct OpenFile {
    std::filesystem::path path;
    const sqlite3_io_methods* real = nullptr;
    sqlite3_io_methods own{};
  };
  static const OpenFile& about(sqlite3_file* file) {
    const std::lock_guard lock{current->mutex_};
    return current->files_.at(file);
  }

  static inline FaultyDisk* current = nullptr;
  sqlite3_vfs* real_ = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs_ = *real_;
  std::mutex mutex_;
  std::map<sqlite3_file*, OpenFile> files_;
  std::recursive_mutex syncing_;
  Image synced_;
  bool is_calling_ = false;
};

}  // namespace spillway::tests
