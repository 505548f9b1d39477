#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "core/codec.hpp"
#include "system/fd.hpp"

// Finding a followed file again after it was renamed, copied or truncated.
namespace spillway::ingest {

/// A place in a file. Inodes are reused and copies get new ones, so content says which file it is.
struct FilePosition {
  std::uint64_t inode = 0;
  std::uint64_t lines = 0;
  std::uint64_t bytes = 0;
  std::uint64_t fingerprint = 0;
  Time modified;
};
inline auto members(FilePosition& p) {
  return std::tie(p.inode, p.lines, p.bytes, p.fingerprint, p.modified);
}

/// A hash of the first and the last kilobyte before `bytes`. Nothing if the file is shorter.
std::optional<std::uint64_t> fingerprint_of(int fd, std::uint64_t bytes);

struct OpenFile {
  system::Fd file;  ///< While it is open, no other file gets its inode.
  system::Fd unpacked;

  [[nodiscard]] int content() const { return (unpacked ? unpacked : file).get(); }
  explicit operator bool() const { return static_cast<bool>(file); }
};

struct FileInfo {
  std::filesystem::path path;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  Time modified;

  FileInfo(std::filesystem::path file, const struct stat& status);

  [[nodiscard]] bool is_compressed() const;
  /// Closed if the name has since been given to another file.
  [[nodiscard]] system::Fd open() const;
  /// The same, but unpacked if it is compressed. Nothing if that cannot be done.
  [[nodiscard]] std::optional<OpenFile> open_content() const;
};

/// Nothing if it does not exist. Throws Error if it cannot be followed.
std::optional<FileInfo> look_at(const std::filesystem::path& path);

}  // namespace spillway::ingest
