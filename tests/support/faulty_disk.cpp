#include "support/faulty_disk.hpp"

#include <unistd.h>

#include <fstream>
#include <sstream>
#include <utility>

namespace spillway::tests {
namespace {

bool is_segment(const std::filesystem::path& file) {
  return file.parent_path().extension() == ".events";
}

/// Empty while there is no faulty disk.
std::filesystem::path path_behind(int fd) {
  if (FaultyDisk::current == nullptr) return {};
  std::error_code none;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), none);
}

/// As a system call would, for one of SQLite's codes.
int fail_with(int error) {
  errno = error == SQLITE_FULL ? ENOSPC : EIO;
  return -1;
}

}  // namespace

FaultyDisk::FaultyDisk() {
  current = this;
  vfs_.zName = "faulty";
  vfs_.xOpen = open;
  vfs_.xDelete = remove;
  sqlite3_vfs_register(&vfs_, 1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&vfs_);
  sqlite3_vfs_register(real_, 1);
  current = nullptr;
}

std::string FaultyDisk::content_of(const std::filesystem::path& file) {
  return (std::ostringstream{} << std::ifstream{file}.rdbuf()).str();
}

int FaultyDisk::sync(const std::filesystem::path& file) {
  const std::lock_guard lock{syncing_};
  if (at_sync && !std::exchange(is_calling_, true)) {
    std::erase_if(synced_,
                  [](auto& kept) { return is_segment(kept.first) && !exists(kept.first); });
    at_sync(synced_);
    if (!is_segment(file) || named_segments_.contains(file)) synced_[file] = content_of(file);
    at_sync(synced_);
    is_calling_ = false;
  }
  const bool fails = file.extension() == ".db" ? fails_checkpoints.load()
                                               : file.extension() == ".db-wal" && fails_commits;
  return fails ? SQLITE_IOERR_FSYNC : sync_error.load();
}

void FaultyDisk::sync_names_in(const std::filesystem::path& folder) {
  const std::lock_guard lock{syncing_};
  for (const auto& entry : std::filesystem::directory_iterator{folder}) {
    named_segments_.insert(entry.path());
  }
}

const FaultyDisk::OpenFile& FaultyDisk::about(sqlite3_file* file) {
  const std::lock_guard lock{self().mutex_};
  return self().files_.at(file);
}

int FaultyDisk::open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags,
                     int* out) {
  const int result = self().real_->xOpen(self().real_, name, file, flags, out);
  if (result != SQLITE_OK || name == nullptr) return result;
  const std::lock_guard lock{self().mutex_};
  OpenFile& opened = self().files_[file] = {name, file->pMethods, *file->pMethods};
  opened.own.xRead = [](sqlite3_file* at, void* bytes, int size, sqlite3_int64 offset) {
    const int error = self().read_error;
    return error != SQLITE_OK ? error : about(at).real->xRead(at, bytes, size, offset);
  };
  opened.own.xWrite = [](sqlite3_file* at, const void* bytes, int size, sqlite3_int64 offset) {
    const int error = self().write_error;
    // A write that fails may have got half way.
    const int written =
        about(at).real->xWrite(at, bytes, error != SQLITE_OK ? size / 2 : size, offset);
    return error != SQLITE_OK ? error : written;
  };
  opened.own.xSync = [](sqlite3_file* at, int /*flags*/) { return self().sync(about(at).path); };
  file->pMethods = &opened.own;
  return result;
}

int FaultyDisk::remove(sqlite3_vfs* /*vfs*/, const char* name, int sync_folder) {
  const std::lock_guard lock{self().syncing_};
  if (self().at_sync) self().synced_.erase(name);
  return self().real_->xDelete(self().real_, name, sync_folder);
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): `--wrap` sets the names.
extern "C" {

ssize_t __real_write(int fd, const void* bytes, size_t size);
int __real_fsync(int fd);
int __real_fdatasync(int fd);

ssize_t __wrap_write(int fd, const void* bytes, size_t size) {
  const int error =
      is_segment(path_behind(fd)) ? FaultyDisk::current.load()->write_error.load() : SQLITE_OK;
  if (error == SQLITE_OK) return __real_write(fd, bytes, size);
  __real_write(fd, bytes, size / 2);
  return fail_with(error);
}

int __wrap_fsync(int fd) {
  const auto path = path_behind(fd);
  if (path.extension() == ".events") FaultyDisk::current.load()->sync_names_in(path);
  return __real_fsync(fd);
}

int __wrap_fdatasync(int fd) {
  const auto path = path_behind(fd);
  if (!is_segment(path)) return __real_fdatasync(fd);
  const int error = FaultyDisk::current.load()->sync(path);
  return error == SQLITE_OK ? 0 : fail_with(error);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace spillway::tests
