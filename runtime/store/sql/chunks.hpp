#pragma once

#include "core/event_batch.hpp"
#include "store/sql/sql.hpp"
#include "store/stream_log.hpp"

// How both SQL stores keep events: many to a row.
namespace spillway::store::sql {

/// How much one call releases or trims.
inline constexpr std::size_t bytes_per_step = std::size_t{8} << 20U;

/// Calls `store(bytes, count)` for each chunk's worth of events. Returns how many there were.
template <class StoreChunk>
std::uint64_t in_chunks(std::string_view packed, StoreChunk store) {
  constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
  constexpr std::uint64_t chunk_events = 2048;
  std::uint64_t total = 0;
  while (!packed.empty()) {
    auto rest = packed;
    std::uint64_t count = 0;
    for (; !rest.empty() && count < chunk_events && packed.size() - rest.size() < chunk_bytes;
         ++count) {
      core::take_event(rest);
    }
    store(packed.substr(0, packed.size() - rest.size()), count);
    packed = rest;
    total += count;
  }
  return total;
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
