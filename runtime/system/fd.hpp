#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "system/clock.hpp"

namespace spillway::system {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_{fd} {}
  Fd(Fd&& other) noexcept : fd_{std::exchange(other.fd_, -1)} {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    other.close();
    return *this;
  }
  ~Fd() { close(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

std::string error_text(int error);

/// Throws Error with `what` and the text of `errno`.
[[noreturn]] void fail(const std::string& what);

/// Takes over what a system call returned, or fails.
Fd checked(int fd, const std::string& what);

/// Closed on exec, and private to its owner if created.
Fd open_file(const std::filesystem::path& path, int flags);

/// The file's first `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

/// Replaces a file whole, durably.
void write_file(const std::filesystem::path& path, std::string_view content);
void sync_path(const std::filesystem::path& path);

/// Creates missing folders, private to their owner, and makes them durable.
void make_folders(const std::filesystem::path& path);

/// What is there now, in `buffer`. Empty at the end of input; nothing if it would have to wait.
std::optional<std::string_view> read_some(int fd, std::span<char> buffer);

/// Writes what fits now, and takes it off `bytes`. False if the reader has gone.
bool write_some(int fd, std::string_view& bytes);

/// Waits for room for as long as it takes. False if the reader has gone.
bool write_all(int fd, std::string_view bytes);
/// For a file, which is named in an error.
void write_all(int fd, std::string_view bytes, const std::filesystem::path& path);

/// Wakes a thread out of `poll`. It takes a descriptor only once it is used. Thread-safe.
class Wakeup {
 public:
  [[nodiscard]] int fd() const;
  void signal() const;
  void clear() const;
  /// Waits for a signal, until the deadline at most, and clears it.
  void wait(Instant deadline) const;

 private:
  mutable std::once_flag opened_;
  mutable Fd fd_;
};

/// Blocks every signal on this thread. The host's handlers then run on its own threads, and a
/// closed pipe is an error here and no SIGPIPE.
void block_signals();

}  // namespace spillway::system
