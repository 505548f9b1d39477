#include "store/sqlite/segments.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "spillway/error.hpp"
#include "text/units.hpp"

namespace spillway::store::sqlite {
namespace {

/// Each write fills whole blocks, so a torn one cannot harm the one before.
constexpr std::size_t block = 4096;

std::size_t in_blocks(std::size_t size) { return (size + block - 1) / block * block; }

/// A long backlog would push all else out of the kernel's cache, and fresh pages cost more than
/// reused ones. Routes that are near one another still share what is read.
void uncache_behind(const system::Fd& file, std::uint64_t place) {
  constexpr std::uint64_t kept = 8 * text::mib, dropped = 4 * text::mib;
  if (place < kept + dropped) return;
  ::posix_fadvise(file.get(), static_cast<off_t>(place - kept - dropped), dropped,
                  POSIX_FADV_DONTNEED);
}

}  // namespace

std::uint64_t checksum_of(std::string_view events, std::uint64_t count) {
  return XXH3_64bits_withSeed(events.data(), events.size(), count);
}

bool Segments::has_room(core::Offset segment, std::uint64_t full) const {
  std::error_code missing;
  const auto size = file_size(path_of(segment), missing);
  return !missing && size < full && size % block == 0;
}

void Segments::create(core::Offset segment) const try {
  system::make_folders(folder_);
  const auto file = system::open_file(path_of(segment), O_WRONLY | O_CREAT | O_APPEND);
  // An earlier try may have ended within a block.
  const auto size = ::lseek(file.get(), 0, SEEK_END);
  if (size % block != 0 && ::ftruncate(file.get(), static_cast<off_t>(in_blocks(size))) != 0) {
    system::fail("cannot write " + path_of(segment).string());
  }
  for (const auto& made : {path_of(segment), folder_, folder_.parent_path()})
    system::sync_path(made);
} catch (const Error& error) {
  throw StoreError{error.what()};
}

Written Segments::append(core::Offset segment, std::span<const sql::Piece> pieces) const try {
  const auto path = path_of(segment);
  Written written{system::Fd{::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)}};
  const system::Fd& file = written.file;
  if (!file && errno == ENOENT) return {};
  if (!file) system::fail("cannot open " + path.string());
  // Filling the kernel's cache costs more than the write itself. A file system may refuse this.
  ::fcntl(file.get(), F_SETFL, O_APPEND | O_DIRECT);
  while (!pieces.empty()) {
    std::size_t count = 0;
    for (std::size_t size = 0; count < pieces.size() && size < text::mib; ++count) {
      size += pieces[count].events.size();
    }
    write(segment, pieces.first(count), written);
    pieces = pieces.subspan(count);
  }
  if (::fdatasync(file.get()) != 0) system::fail("cannot sync " + path.string());
  return written;
} catch (const Error& error) {
  throw StoreError{error.what()};
}

bool Segments::holds(core::Offset segment, const Written& written) const {
  if (written.extents.empty()) return false;
  const Extent& last = written.extents.back();
  struct stat then {
  }, now{};
  return ::fstat(written.file.get(), &then) == 0 && ::stat(path_of(segment).c_str(), &now) == 0 &&
         std::tie(now.st_dev, now.st_ino) == std::tie(then.st_dev, then.st_ino) &&
         std::cmp_greater_equal(now.st_size, last.start + last.size);
}

void Segments::write(core::Offset segment, std::span<const sql::Piece> pieces,
                     Written& written) const {
  auto& [file, extents] = written;
  const std::string_view bytes{pieces.front().events.begin(), pieces.back().events.end()};
  const auto size = in_blocks(bytes.size());
  std::size_t room = size + block;
  const auto buffer = std::make_shared_for_overwrite<char[]>(room);  // NOLINT(*-c-arrays)
  void* unaligned = buffer.get();
  char* const copy = static_cast<char*>(std::align(block, size, unaligned, room));
  std::fill(std::copy(bytes.begin(), bytes.end(), copy), copy + size, '\0');

  // Others append too, so the rest of a short write would not follow its start.
  errno = ENOSPC;
  if (::write(file.get(), copy, size) != static_cast<ssize_t>(size)) {
    system::fail("cannot write " + path_of(segment).string());
  }
  const std::uint64_t start = ::lseek(file.get(), 0, SEEK_CUR) - size;
  for (const sql::Piece& piece : pieces) {
    const auto at = piece.events.data() - bytes.data();
    extents.push_back(
        {segment, start + at, piece.events.size(), checksum_of(piece.events, piece.count)});
    if (recent_ != nullptr) recent_->add({this, extents.back(), {buffer, copy + at}});
  }
}

void Segments::read(const Extent& extent, std::uint64_t count, std::string& events) const {
  if (const auto copy = recent_ == nullptr ? nullptr : recent_->find(this, extent)) {
    events.append(copy.get(), extent.size);
    return;
  }
  const auto cannot_read = [&] {
    const auto why = system::error_text(errno);
    return fmt::format("cannot read {}: {}", path_of(extent.segment).string(), why);
  };
  const system::Fd file{::open(source_of(extent.segment).c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && errno == ENOENT) throw Damaged{cannot_read()};
  if (!file) throw StoreError{cannot_read()};
  const auto size = std::min<std::uint64_t>(extent.size, ::lseek(file.get(), 0, SEEK_END));
  events.resize(events.size() + size);
  char* const bytes = events.data() + events.size() - size;
  if (::pread(file.get(), bytes, size, static_cast<off_t>(extent.start)) < 0) {
    throw StoreError{cannot_read()};
  }
  uncache_behind(file, extent.start);
  if (checksum_of({bytes, size}, count) != extent.checksum) {
    throw Damaged{fmt::format("{} is damaged: its {} bytes from {} are not as they were written",
                              path_of(extent.segment).string(), extent.size, extent.start)};
  }
}

void Segments::remove_before(core::Offset segment) const {
  for (const auto old : list()) {
    if (old < segment) ::unlink(path_of(old).c_str());
  }
}

void Segments::hold() {
  for (const auto segment : list()) {
    system::Fd file{::open(path_of(segment).c_str(), O_RDONLY | O_CLOEXEC)};
    if (!file && errno != ENOENT) system::fail("cannot open " + path_of(segment).string());
    if (file) held_[segment] = std::move(file);
  }
}

void Segments::copy_to(const Segments& target) const {
  for (const auto& [segment, file] : held_) {
    system::make_folders(target.folder_);
    copy_file(source_of(segment), target.path_of(segment));
  }
}

std::filesystem::path Segments::path_of(core::Offset segment) const {
  return folder_ / std::to_string(segment);
}

std::filesystem::path Segments::source_of(core::Offset segment) const {
  if (!held_.contains(segment)) return path_of(segment);
  return fmt::format("/proc/self/fd/{}", held_.at(segment).get());
}

std::vector<core::Offset> Segments::list() const {
  std::vector<core::Offset> segments;
  std::error_code error;
  for (std::filesystem::directory_iterator at{folder_, error}; at != end(at); at.increment(error)) {
    const auto segment = text::parse_number<core::Offset>(at->path().filename().native());
    if (segment) segments.push_back(*segment);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw StoreError{fmt::format("cannot list {}: {}", folder_.string(), error.message())};
  }
  return segments;
}

}  // namespace spillway::store::sqlite
