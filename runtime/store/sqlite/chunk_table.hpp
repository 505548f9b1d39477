#pragma once

#include "store/sqlite/connection.hpp"
#include "store/sqlite/segments.hpp"
#include "store/stream_log.hpp"

namespace spillway::store::sqlite {

/// Events that are ready to be added.
struct Draft {
  explicit Draft(std::string_view events) : packed{events}, pieces{sql::cut_into_chunks(events)} {}

  /// From this size, writing twice costs more than a second sync.
  [[nodiscard]] bool is_large() const { return packed.size() >= std::size_t{128} << 10U; }

  std::string_view packed;
  std::vector<sql::Piece> pieces;
  Written written;  ///< Empty, unless they are in a segment already.
};

/// A segment that large drafts may be written to before their transaction.
struct OpenSegment {
  Offset number = 0;
  std::uint64_t full = 0;
};

/// The events of a stream, within one transaction. A small append goes into its rows, for one sync.
/// A large one goes into a segment, since SQLite would write each byte of it twice.
class ChunkTable {
 public:
  ChunkTable(Connection& db, const Segments& segments) : db_{db}, segments_{segments} {}

  Bounds bounds();
  std::uint64_t kept_bytes();
  /// As StreamLog's.
  Chunks read(Offset from, std::size_t events, std::size_t bytes);
  Offset first_within(std::uint64_t bytes);
  /// Adds the chunk's events to `packed`.
  void read_events(const Chunk& chunk, std::string& packed);

  Appended add(Draft draft);
  OpenSegment newest_segment();
  /// Deletes the oldest chunk, or its events before `offset`, and their ids. Returns their bytes.
  std::uint64_t trim_oldest(Offset offset);
  /// Those before it can go, once this transaction is committed.
  Offset first_segment();

 private:
  struct Tail {
    Offset last = 0;
    std::uint64_t bytes = 0;  ///< Of all that was ever appended.
    Time time;
  };

  Tail tail();
  std::optional<Extent> extent_of(const Chunk& chunk);
  void put_extent(Offset last, const Extent& extent);
  void write_to_segment(Draft& draft, Offset first);
  /// Names the whole run of damaged chunks that begins with this one.
  [[noreturn]] void throw_with_offsets(const Chunk& damaged, const Damaged& cause);
  /// Nothing if they are damaged, which must not hold up retention.
  std::optional<std::string> sound_events(const Chunk& chunk);

  Connection& db_;
  const Segments& segments_;
};

}  // namespace spillway::store::sqlite
