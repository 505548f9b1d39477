#include "ingest/file_position.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace spillway::ingest {
namespace {

/// What follows the followed file's name and a separator, if `name` is one of its rotations.
std::optional<std::string> rotation_suffix(const std::string& name, const std::string& followed) {
  if (!name.starts_with(followed) || name.size() < followed.size() + 2) return std::nullopt;
  const auto suffix = name.substr(followed.size() + 1);
  const bool separated =
      std::string_view{".-_"}.find(name[followed.size()]) != std::string_view::npos;
  const bool rotated = std::isdigit(static_cast<unsigned char>(suffix[0])) != 0 || suffix == "old";
  return separated && rotated ? std::optional{suffix} : std::nullopt;
}

std::vector<FileInfo> scan(const std::filesystem::path& path, std::uint64_t inode) {
  const std::string followed = path.filename();
  std::vector<FileInfo> files;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator{path.parent_path(), missing}) {
    struct stat status {};
    const std::string name = entry.path().filename();
    if (name == followed || ::lstat(entry.path().c_str(), &status) != 0) continue;
    if (S_ISREG(status.st_mode) && (rotation_suffix(name, followed) || status.st_ino == inode)) {
      files.emplace_back(entry.path(), status);
    }
  }
  // File times are coarse. Among equals, a higher small number is older, and a later date newer.
  const auto age = [&](const FileInfo& file) {
    const auto suffix = rotation_suffix(file.path.filename(), followed).value_or("");
    const long number = std::strtol(suffix.c_str(), nullptr, 10);
    return std::tuple{file.modified, number < 1900 ? -number : 0, suffix};
  };
  std::sort(files.begin(), files.end(), [&](auto& a, auto& b) { return age(a) < age(b); });
  if (auto current = look_at(path)) {
    std::erase_if(files, [&](const FileInfo& file) { return file.inode == current->inode; });
    files.push_back(*current);
  }
  return files;
}

}  // namespace

std::optional<std::uint64_t> fingerprint_of(int fd, std::uint64_t bytes) {
  std::array<char, 2048> sample{};
  const auto size = static_cast<ssize_t>(std::min(bytes, sample.size() / 2));
  if (::pread(fd, sample.data(), size, 0) != size ||
      ::pread(fd, sample.data() + size, size, static_cast<off_t>(bytes) - size) != size) {
    return std::nullopt;
  }
  return XXH3_64bits(sample.data(), sample.size());
}

FileInfo::FileInfo(std::filesystem::path file, const struct stat& status)
    : path{std::move(file)},
      inode{status.st_ino},
      size{static_cast<std::uint64_t>(status.st_size)},
      modified{std::chrono::seconds{status.st_mtim.tv_sec} +
               Duration{status.st_mtim.tv_nsec / 1000}} {}

bool FileInfo::is_compressed() const {
  constexpr std::array extensions{".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".Z"};
  return std::find(extensions.begin(), extensions.end(), path.extension()) != extensions.end();
}

system::Fd FileInfo::open() const {
  system::Fd fd{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!fd && errno != ENOENT) system::fail("cannot open " + path.string());
  struct stat status {};
  return ::fstat(fd.get(), &status) == 0 && status.st_ino == inode ? std::move(fd) : system::Fd{};
}

std::optional<FileInfo> look_at(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) system::fail("cannot follow " + path.string());
    return std::nullopt;
  }
  if (!S_ISREG(status.st_mode))
    throw Error{"cannot follow " + path.string() + ": not a regular file"};
  return FileInfo{path, status};
}

std::vector<FileInfo> list_rotations(const std::filesystem::path& path, std::uint64_t inode) {
  // A listing taken during a rotation can miss a file, or see one empty and a later one
  // written. Two that agree have not.
  const auto same = [](const FileInfo& a, const FileInfo& b) {
    return a.path == b.path && a.inode == b.inode && (a.size == 0) == (b.size == 0);
  };
  auto files = scan(path, inode);
  for (int tries = 0; tries < 1000; ++tries) {
    const auto before = std::exchange(files, scan(path, inode));
    if (std::equal(files.begin(), files.end(), before.begin(), before.end(), same)) return files;
  }
  throw Error{"the files beside " + path.string() + " never stop being renamed"};
}

}  // namespace spillway::ingest
