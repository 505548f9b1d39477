#include "store/sqlite/chunk_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "store/sql/chunks.hpp"
#include "system/host.hpp"
#include "text/units.hpp"

namespace spillway::store::sqlite {

ChunkTable::Tail ChunkTable::tail() {
  auto newest =
      db_.query("SELECT last, bytes_through, time FROM chunks ORDER BY last DESC LIMIT 1");
  if (newest.next()) return {newest.number(0), newest.number(1), newest.time(2)};
  auto trimmed = db_.query("SELECT trimmed_last, trimmed_bytes FROM totals");
  return trimmed.next() ? Tail{trimmed.number(0), trimmed.number(1), {}} : Tail{};
}

Bounds ChunkTable::bounds() {
  return {db_.number("SELECT trimmed_last FROM totals") + 1, tail().last};
}

std::uint64_t ChunkTable::kept_bytes() {
  return tail().bytes - db_.number("SELECT trimmed_bytes FROM totals");
}

Chunks ChunkTable::read(Offset from, std::size_t events, std::size_t bytes) {
  Chunks found{.bounds = bounds()};
  if (from > found.bounds.last) return found;
  std::size_t size = 0;
  auto heads = db_.query(
      "SELECT last, stamp, count, time, coalesce(size, length(events)) "
      "FROM chunks LEFT JOIN extents USING (last) WHERE last >= ? ORDER BY last",
      from);
  while (size < bytes && heads.next()) {
    const Chunk& chunk = found.chunks.emplace_back(sql::chunk_of(heads));
    size += heads.number(4);
    if (chunk.landmark.last + 1 - std::max(from, found.bounds.first) >= events) break;
  }
  found.packed.reserve(std::min(size, 64 * text::mib));
  std::size_t sound = 0;
  try {
    for (; sound < found.chunks.size(); ++sound) {
      size = found.packed.size();
      read_events(found.chunks[sound], found.packed);
    }
  } catch (const Damaged& cause) {
    if (sound == 0) throw_with_offsets(found.chunks.front(), cause);
    found.chunks.resize(sound);
    found.packed.resize(size);
  }
  return found;
}

void ChunkTable::throw_with_offsets(const Chunk& damaged, const Damaged& cause) {
  Offset last = damaged.landmark.last;
  auto later =
      db_.query("SELECT last, stamp, count, time FROM chunks WHERE last > ? ORDER BY last", last);
  while (later.next() && !sound_events(sql::chunk_of(later))) last = later.number(0);
  throw Damaged{fmt::format("{}; restore offsets {} to {} from a backup, or go on from {}",
                            cause.what(), damaged.first(), last, last + 1)};
}

Offset ChunkTable::first_within(std::uint64_t bytes) {
  const Tail end = tail();
  auto oldest = db_.query(
      "SELECT last, stamp, count, time, bytes_through FROM chunks WHERE bytes_through + ? >= ? "
      "ORDER BY last LIMIT 1",
      bytes, end.bytes);
  if (!oldest.next()) return end.last + 1;
  const Chunk chunk = sql::chunk_of(oldest);
  const auto events = sound_events(chunk);
  const auto room = bytes - (end.bytes - oldest.number(4));
  return std::min(
      events ? sql::first_fitting(*events, chunk.first(), room) : chunk.landmark.last + 1,
      end.last);
}

void ChunkTable::read_events(const Chunk& chunk, std::string& packed) {
  auto row = db_.query("SELECT events FROM chunks WHERE last = ?", chunk.landmark.last);
  const std::string_view in_row = row.next() ? row.bytes(0) : "";
  if (const auto extent = in_row.empty() ? extent_of(chunk) : std::nullopt) {
    return segments_.read(*extent, chunk.count, packed);
  }
  try {
    sql::check_events(in_row, chunk.count);
  } catch (const core::DamagedRecord&) {
    db_.fail_record();
  }
  packed += in_row;
}

std::optional<std::string> ChunkTable::sound_events(const Chunk& chunk) try {
  std::string events;
  read_events(chunk, events);
  return events;
} catch (const Damaged&) {
  return std::nullopt;
}

Appended ChunkTable::add(Draft draft) {
  Tail end = tail();
  const Offset first = end.last + 1;
  const Time time = std::max(end.time, system::wall_now());
  if (draft.is_large()) write_to_segment(draft, first);
  const auto& extents = draft.written.extents;
  for (std::size_t i = 0; i < draft.pieces.size(); ++i) {
    const sql::Piece& piece = draft.pieces[i];
    end.last += piece.count;
    end.bytes += piece.events.size();
    db_.run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", end.last, piece.count, time,
            system::random_id(), end.bytes, extents.empty() ? piece.events : "");
    if (!extents.empty()) put_extent(end.last, extents.at(i));
  }
  return {.first = first, .stored = end.last + 1 - first};
}

// Only the newest segment is sure to be kept, so what was written to another is written again.
void ChunkTable::write_to_segment(Draft& draft, Offset first) {
  auto [segment, full] = newest_segment();
  if (segments_.holds(segment, draft.written)) return;
  if (!segments_.has_room(segment, full)) segments_.create(segment = first);
  // Commits that keep failing have filled even that one. Rows take no space until one succeeds.
  const bool is_wasted = !segments_.has_room(segment, full);
  draft.written = is_wasted ? Written{} : segments_.append(segment, draft.pieces);
}

// Space comes back a segment at a time, so segments are small beside their stream, and yet few.
OpenSegment ChunkTable::newest_segment() {
  return {db_.number("SELECT segment FROM extents ORDER BY last DESC LIMIT 1"),
          std::clamp<std::uint64_t>(kept_bytes() / 16, 8 * text::mib, 1024 * text::mib)};
}

std::uint64_t ChunkTable::trim_oldest(Offset offset) {
  Chunk chunk;
  std::uint64_t size = 0;
  if (auto oldest = db_.query("SELECT last, stamp, count, time, bytes_through - trimmed_bytes "
                              "FROM chunks, totals ORDER BY last LIMIT 1");
      oldest.next()) {
    chunk = sql::chunk_of(oldest);
    size = oldest.number(4);
  }
  if (chunk.count == 0 || chunk.first() >= offset) return 0;
  const Offset last = chunk.landmark.last;
  const Offset through = std::min(last, offset - 1);
  const auto extent = extent_of(chunk);

  const bool goes_unread = through == last && db_.number("SELECT 1 FROM ids") == 0;
  const auto events = goes_unread ? std::nullopt : sound_events(chunk);
  if (!events && through < last) return 0;
  std::string_view rest = events ? std::string_view{*events} : "";
  for (Offset next = chunk.first(); next <= through && !rest.empty(); ++next) {
    const auto id = core::take_event(rest).id;
    if (!id.empty()) db_.run("DELETE FROM ids WHERE id = ?", id);
  }
  const auto bytes = size - rest.size();

  if (rest.empty()) {
    db_.run("DELETE FROM chunks WHERE last = ?", last);
    db_.run("DELETE FROM extents WHERE last = ?", last);
  } else {
    db_.run("UPDATE chunks SET count = ?, events = ? WHERE last = ?", last - through,
            extent ? "" : rest, last);
    if (extent)
      put_extent(last, {extent->segment, extent->start + bytes, rest.size(),
                        checksum_of(rest, last - through)});
  }
  db_.run("UPDATE totals SET trimmed_last = ?, trimmed_bytes = trimmed_bytes + ?", through, bytes);
  return bytes;
}

Offset ChunkTable::first_segment() {
  auto oldest = db_.query("SELECT segment FROM extents ORDER BY last LIMIT 1");
  return oldest.next() ? oldest.number(0) : tail().last + 1;
}

std::optional<Extent> ChunkTable::extent_of(const Chunk& chunk) {
  auto row = db_.query("SELECT segment, start, size, checksum FROM extents WHERE last = ?",
                       chunk.landmark.last);
  if (!row.next()) return std::nullopt;
  return Extent{row.number(0), row.number(1), row.number(2), row.number(3)};
}

void ChunkTable::put_extent(Offset last, const Extent& extent) {
  db_.run("REPLACE INTO extents VALUES (?, ?, ?, ?, ?)", last, extent.segment, extent.start,
          extent.size, extent.checksum);
}

}  // namespace spillway::store::sqlite
