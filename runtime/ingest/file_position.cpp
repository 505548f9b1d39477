#include "ingest/file_position.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

namespace spillway::ingest {
namespace {

/// A nameless copy of a gzip file's content. Closed if the file is not whole.
system::Fd unpack(const system::Fd& packed) {
  const auto folder = std::filesystem::temp_directory_path();
  system::Fd copy = system::open_file(folder, O_TMPFILE | O_RDWR);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> in{
      ::gzdopen(::fcntl(packed.get(), F_DUPFD_CLOEXEC, 0), "r"), ::gzclose};
  if (!in) system::fail("cannot unpack a rotation");
  std::vector<char> buffer(std::size_t{1} << 18U);
  for (int size = 0; (size = ::gzread(in.get(), buffer.data(), buffer.size())) > 0;) {
    system::write_all(copy.get(), {buffer.data(), static_cast<std::size_t>(size)}, folder);
  }
  int error = Z_OK;
  ::gzerror(in.get(), &error);
  return error == Z_OK ? std::move(copy) : system::Fd{};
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

std::optional<OpenFile> FileInfo::open_content() const {
  OpenFile opened{open()};
  if (!opened.file || !is_compressed()) return opened;
  if (path.extension() == ".gz") opened.unpacked = unpack(opened.file);
  return opened.unpacked ? std::optional{std::move(opened)} : std::nullopt;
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
  FileInfo file{path, status};
  if (file.is_compressed()) {
    throw Error{"cannot follow " + path.string() +
                ": it is compressed; unpack it into `spillway publish`"};
  }
  return file;
}

}  // namespace spillway::ingest
