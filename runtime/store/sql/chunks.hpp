#pragma once

#include "core/event_batch.hpp"
#include "store/sql/sql.hpp"
#include "store/stream_log.hpp"

// How both SQL stores keep events: many to a row.
namespace spillway::store::sql {

/// How much one call releases or trims.
inline constexpr std::size_t bytes_per_step = std::size_t{8} << 20U;

/// One chunk's worth of events.
struct Piece {
  std::string_view events;
  std::uint64_t count = 0;
  bool has_ids = false;
};

inline std::vector<Piece> cut_into_chunks(std::string_view packed) {
  constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
  constexpr std::uint64_t chunk_events = 2048;
  std::vector<Piece> pieces;
  for (auto rest = packed; !rest.empty(); packed = rest) {
    Piece piece;
    while (!rest.empty() && piece.count < chunk_events &&
           packed.size() - rest.size() < chunk_bytes) {
      piece.has_ids |= !core::take_event(rest).id.empty();
      ++piece.count;
    }
    piece.events = packed.substr(0, packed.size() - rest.size());
    pieces.push_back(piece);
  }
  return pieces;
}

/// Leaves out the events whose id `is_new` denies, and returns which those were. If there were any,
/// `packed` then points at the others, in `kept`.
template <class IsNew>
std::vector<std::uint32_t> drop_duplicates(std::string_view& packed, std::string& kept,
                                           IsNew is_new) {
  std::vector<std::uint32_t> duplicates;
  std::uint32_t index = 0;
  for (auto rest = packed; !rest.empty(); ++index) {
    const auto from = rest;
    const auto id = core::take_event(rest).id;
    if (!id.empty() && !is_new(id)) {
      if (duplicates.empty()) kept = packed.substr(0, packed.size() - from.size());
      duplicates.push_back(index);
    } else if (!duplicates.empty()) {
      kept += from.substr(0, from.size() - rest.size());
    }
  }
  if (!duplicates.empty()) packed = kept;
  return duplicates;
}

/// Throws DamagedRecord unless there are that many.
inline void check_events(std::string_view events, std::uint64_t count) {
  for (; count > 0; --count) core::take_event(events);
  if (!events.empty()) throw core::DamagedRecord{};
}

/// The first offset from which a chunk's events, the first of which is `first`, fit in `bytes`.
inline Offset first_fitting(std::string_view events, Offset first, std::uint64_t bytes) {
  for (; events.size() > bytes; ++first) core::take_event(events);
  return first;
}

/// Of the columns last, stamp, count and time.
inline Chunk chunk_of(const Row& row) {
  return {.landmark = {row.number(0), row.number(1)}, .count = row.number(2), .time = row.time(3)};
}

/// Of the columns number, time, error and data.
inline Unreadable unreadable_of(const Row& row) {
  return {row.number(0), row.time(1), row.text(2), row.text(3)};
}

}  // namespace spillway::store::sql
