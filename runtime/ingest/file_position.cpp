#include "ingest/file_position.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <set>

namespace spillway::ingest {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether `name` is the followed file's, a separator, and then a number, a date or `old`.
bool has_rotation_suffix(std::string_view name, std::string_view followed) {
  if (!name.starts_with(followed) || name.size() < followed.size() + 2) return false;
  const auto suffix = name.substr(followed.size() + 1);
  const bool separated =
      std::string_view{".-_"}.find(name[followed.size()]) != std::string_view::npos;
  return separated && (is_digit(suffix[0]) || suffix == "old");
}

/// What `name` has after the start that it shares with `followed`, from its first digit on.
std::string numbering_of(const std::string& name, const std::string& followed) {
  const auto own = std::mismatch(name.begin(), name.end(), followed.begin(), followed.end()).first;
  return {std::find_if(own, name.end(), is_digit), name.end()};
}

/// Equal for names that differ only in their numbering, and in being compressed.
std::string shape_of(const FileInfo& file, const std::string& followed) {
  const std::string name = file.is_compressed() ? file.path.stem() : file.path.filename();
  const auto numbering = numbering_of(name, followed);
  std::string shape = name.substr(0, name.size() - numbering.size());
  for (const char c : numbering) {
    if (!is_digit(c) || !shape.ends_with('/')) shape += is_digit(c) ? '/' : c;
  }
  return shape;
}

bool shares_stem(const std::filesystem::path& file, const std::filesystem::path& followed) {
  return file.filename().native().starts_with(followed.stem().native());
}

std::vector<FileInfo> files_beside(const std::filesystem::path& path) {
  std::vector<FileInfo> files;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator{path.parent_path(), missing}) {
    struct stat status {};
    if (entry.path().filename() != path.filename() && ::lstat(entry.path().c_str(), &status) == 0 &&
        S_ISREG(status.st_mode)) {
      files.emplace_back(entry.path(), status);
    }
  }
  return files;
}

std::vector<FileInfo> scan(const std::filesystem::path& path, std::uint64_t inode) {
  const std::string followed = path.filename();
  auto files = files_beside(path);
  // `events-2.jsonl` may be another log, unless the followed file itself was given such a name.
  std::string known_shape;
  std::set<std::filesystem::path> names;
  for (const FileInfo& file : files) {
    if (file.inode == inode && shares_stem(file.path, path)) known_shape = shape_of(file, followed);
    names.insert(file.path.filename());
  }
  std::erase_if(files, [&](const FileInfo& file) {
    const bool is_being_compressed = file.is_compressed() && names.contains(file.path.stem());
    return is_being_compressed || !(has_rotation_suffix(file.path.filename().native(), followed) ||
                                    file.inode == inode || shape_of(file, followed) == known_shape);
  });
  // File times are coarse. Among equals, a higher small number is older, and a later date newer.
  const auto age = [&](const FileInfo& file) {
    const auto suffix = numbering_of(file.path.filename(), followed);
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
