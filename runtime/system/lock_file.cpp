#include "system/lock_file.hpp"

#include <fcntl.h>

#include <cerrno>

namespace spillway::system {
namespace {

struct flock one_byte(short type, std::int64_t byte) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

}  // namespace

LockFile::LockFile(const std::filesystem::path& path) {
  make_folders(path.parent_path());
  fd_ = open_file(path, O_RDWR | O_CREAT);
}

bool LockFile::try_lock(std::int64_t byte) const {
  auto lock = one_byte(F_WRLCK, byte);
  if (::fcntl(fd(), F_OFD_SETLK, &lock) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fail("cannot lock a file");
  return false;
}

void LockFile::share() const {
  auto lock = one_byte(F_RDLCK, 0);
  if (::fcntl(fd(), F_OFD_SETLK, &lock) != 0) fail("cannot lock a file");
}

void LockFile::unlock(std::int64_t byte) const {
  auto lock = one_byte(F_UNLCK, byte);
  ::fcntl(fd(), F_OFD_SETLK, &lock);
}

bool LockFile::is_held_elsewhere() const {
  auto lock = one_byte(F_WRLCK, 0);
  return ::fcntl(fd(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace spillway::system
