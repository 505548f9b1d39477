#include "system/fd.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "spillway/error.hpp"

namespace spillway::system {

void Fd::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

std::string error_text(int error) { return std::generic_category().message(error); }

void fail(const std::string& what) { throw Error{what + ": " + error_text(errno)}; }

Fd checked(int fd, const std::string& what) {
  if (fd < 0) fail(what);
  return Fd{fd};
}

Fd open_file(const std::filesystem::path& path, int flags) {
  const int fd = ::open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (fd < 0) fail("cannot open " + path.string());
  return Fd{fd};
}

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  const Fd file = open_file(path, O_RDONLY);
  std::array<char, 16384> buffer{};
  std::string content;
  while (content.size() < limit) {
    const auto size = ::read(file.get(), buffer.data(), buffer.size());
    if (size == 0) break;
    if (size < 0) fail("cannot read " + path.string());
    content.append(buffer.data(), std::min<std::size_t>(size, limit - content.size()));
  }
  return content;
}

void sync_path(const std::filesystem::path& path) {
  if (::fsync(open_file(path, O_RDONLY).get()) != 0) fail("cannot sync " + path.string());
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  const auto draft = std::filesystem::path{path} += ".new";
  write_all(open_file(draft, O_WRONLY | O_CREAT | O_TRUNC).get(), content, draft);
  sync_path(draft);
  rename(draft, path);
  sync_path(path.parent_path());
}

void make_folders(const std::filesystem::path& path) {
  if (::access(path.c_str(), F_OK) == 0) return;
  make_folders(path.parent_path());
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) fail("cannot create " + path.string());
  sync_path(path.parent_path());
}

std::optional<std::string_view> read_some(int fd, std::span<char> buffer) {
  const auto size = ::read(fd, buffer.data(), buffer.size());
  if (size >= 0) return std::string_view{buffer.data(), static_cast<std::size_t>(size)};
  if (errno == EAGAIN || errno == EINTR) return std::nullopt;
  fail("cannot read");
}

bool write_some(int fd, std::string_view& bytes) {
  const auto size = ::write(fd, bytes.data(), bytes.size());
  if (size >= 0) bytes.remove_prefix(static_cast<std::size_t>(size));
  return size >= 0 || errno == EAGAIN || errno == EINTR;
}

int Wakeup::fd() const {
  std::call_once(opened_, [&] {
    fd_ = checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd");
  });
  return fd_.get();
}

void Wakeup::signal() const { ::eventfd_write(fd(), 1); }

void Wakeup::clear() const {
  eventfd_t count = 0;
  ::eventfd_read(fd(), &count);
}

bool write_all(int fd, std::string_view bytes) {
  std::array<pollfd, 1> writable{{{fd, POLLOUT, 0}}};
  while (!bytes.empty()) {
    if (!write_some(fd, bytes)) return false;
    if (!bytes.empty()) poll_until(writable, no_deadline);
  }
  return true;
}

void write_all(int fd, std::string_view bytes, const std::filesystem::path& path) {
  if (!write_all(fd, bytes)) fail("cannot write " + path.string());
}

void Wakeup::wait(Instant deadline) const {
  std::array<pollfd, 1> woken{{{fd(), POLLIN, 0}}};
  poll_until(woken, deadline);
  clear();
}

void block_signals() {
  sigset_t all;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

}  // namespace spillway::system
