#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "store/sql/chunks.hpp"
#include "store/sqlite/recent_chunks.hpp"
#include "system/fd.hpp"

namespace spillway::store::sqlite {

/// What one append has put in a segment.
struct Written {
  system::Fd file;
  std::vector<Extent> extents;
};

/// The plain files beside a stream's database, each named for the first offset in it. Bytes in them
/// are never overwritten, since a commit that seemed to fail may yet be found after a crash.
/// Thread-safe, but for `hold`.
class Segments {
 public:
  explicit Segments(std::filesystem::path database, RecentChunks* recent = nullptr)
      : folder_{std::move(database.replace_extension(".events"))}, recent_{recent} {}

  /// Whether it exists, is smaller than `full`, and can be appended to.
  [[nodiscard]] bool has_room(core::Offset segment, std::uint64_t full) const;
  /// Makes sure that it exists, durably.
  void create(core::Offset segment) const;
  /// Returns an extent for each piece once they are synced, or none if the segment is gone.
  [[nodiscard]] Written append(core::Offset segment, std::span<const sql::Piece> pieces) const;
  /// False if that segment is not the file that was written, as after a restore.
  [[nodiscard]] bool holds(core::Offset segment, const Written& written) const;
  /// Adds the extent's `count` events to `events`. If it throws Damaged, it may have added junk.
  void read(const Extent& extent, std::uint64_t count, std::string& events) const;
  void remove_before(core::Offset segment) const;

  /// From now on it reads the segments that there are now, even if they are removed.
  void hold();
  /// Copies those that it holds.
  void copy_to(const Segments& target) const;

 private:
  /// Appends the pieces, which must lie end to end, with one system call.
  void write(core::Offset segment, std::span<const sql::Piece> pieces, Written& written) const;
  [[nodiscard]] std::filesystem::path path_of(core::Offset segment) const;
  /// Its path, or one that outlives its removal.
  [[nodiscard]] std::filesystem::path source_of(core::Offset segment) const;
  [[nodiscard]] std::vector<core::Offset> list() const;

  std::filesystem::path folder_;
  RecentChunks* recent_;
  std::map<core::Offset, system::Fd> held_;
};

std::uint64_t checksum_of(std::string_view events, std::uint64_t count);

}  // namespace spillway::store::sqlite
