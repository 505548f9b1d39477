#include "store/sqlite/segments.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include "spillway/error.hpp"
#include "text/units.hpp"

namespace spillway::store::sqlite {
namespace {

/// Each write fills whole blocks, so a torn one cannot harm the one before.
constexpr std::size_t block = 4096;

std::size_t in_blocks(std::size_t size) { return (size + block - 1) / block * block; }

}  // namespace

std::uint64_t checksum_of(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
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
  const auto size = in_blocks(::lseek(file.get(), 0, SEEK_END));
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    system::fail("cannot write " + path_of(segment).string());
  }
  for (const auto& made : {path_of(segment), folder_, folder_.parent_path()})
    system::sync_path(made);
} catch (const Error& error) {
  throw StoreError{error.what()};
}

std::vector<Extent> Segments::append(core::Offset segment, std::span<const sql::Piece> pieces) const
    try {
  const auto path = path_of(segment);
  const system::Fd file{::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
  if (!file && errno == ENOENT) return {};
  if (!file) system::fail("cannot open " + path.string());
  // Filling the kernel's cache costs more than the write itself. A file system may refuse this.
  ::fcntl(file.get(), F_SETFL, O_APPEND | O_DIRECT);
  std::vector<Extent> extents;
  while (!pieces.empty()) {
    std::size_t count = 0;
    for (std::size_t size = 0; count < pieces.size() && size < text::mib; ++count) {
      size += pieces[count].events.size();
    }
    write(file, segment, pieces.first(count), extents);
    pieces = pieces.subspan(count);
  }
  if (::fdatasync(file.get()) != 0) system::fail("cannot sync " + path.string());
  return extents;
} catch (const Error& error) {
  throw StoreError{error.what()};
}

void Segments::write(const system::Fd& file, core::Offset segment,
                     std::span<const sql::Piece> pieces, std::vector<Extent>& extents) const {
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
    extents.push_back({segment, start + at, piece.events.size(), checksum_of(piece.events)});
    if (recent_ != nullptr) recent_->add({this, extents.back(), {buffer, copy + at}});
  }
}

void Segments::read(const Extent& extent, std::string& events) const try {
  if (const auto copy = recent_ == nullptr ? nullptr : recent_->find(this, extent)) {
    events.append(copy.get(), extent.size);
    return;
  }
  const auto path = path_of(extent.segment);
  const auto file = system::open_file(source_of(extent.segment), O_RDONLY);
  events.resize(events.size() + extent.size);
  const auto bytes = std::span{events}.last(extent.size);
  const auto size =
      ::pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(extent.start));
  if (size < 0) system::fail("cannot read " + path.string());
  if (checksum_of({bytes.data(), static_cast<std::size_t>(size)}) != extent.checksum) {
    throw Error{fmt::format("{} is damaged: its {} bytes from {} are not as they were written",
                            path.string(), extent.size, extent.start)};
  }
} catch (const Error& error) {
  throw StoreError{error.what()};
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
  for (const auto& entry : std::filesystem::directory_iterator{folder_, error}) {
    const auto segment = text::parse_number<core::Offset>(entry.path().filename().native());
    if (segment) segments.push_back(*segment);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw StoreError{fmt::format("cannot list {}: {}", folder_.string(), error.message())};
  }
  return segments;
}

}  // namespace spillway::store::sqlite
