#include "driver/drain.hpp"

#include <algorithm>

#include "core/event_batch.hpp"
#include "core/lineage.hpp"
#include "text/units.hpp"

namespace spillway::driver {

bool Filter::allows(std::string_view data) {
  if (route_.match.empty()) return true;
  if (json_.load(data)) return false;
  return std::all_of(route_.match.begin(), route_.match.end(), [&](const auto& rule) {
    const auto& [pointer, allowed] = rule;
    auto value = json_.field(pointer);
    if (!value) value = json_.source(pointer);
    return value && std::find(allowed.begin(), allowed.end(), *value) != allowed.end();
  });
}

std::optional<core::Offset> divergence_of(store::StreamLog& log,
                                          std::span<const core::Landmark> landmarks) {
  const auto stamp_of = [&](core::Offset last) {
    const auto chunk = log.chunk_at(last);
    return chunk && chunk->landmark.last == last ? std::optional{chunk->landmark.stamp}
                                                 : std::nullopt;
  };
  if (landmarks.empty() || stamp_of(landmarks.back().last) == landmarks.back().stamp) {
    return std::nullopt;
  }
  while (true) {
    // A landmark that retention takes during the search is no sign of a replaced stream.
    const auto first = log.bounds().first;
    const auto found = core::find_divergence(landmarks, first, stamp_of);
    if (!found || log.bounds().first == first) return found;
  }
}

std::vector<core::Landmark> landmarks_before(store::StreamLog& log, core::Offset offset) {
  if (offset == 1) return {};
  const auto chunk = log.chunk_at(offset - 1);
  return {chunk ? chunk->landmark : core::Landmark{offset - 1, 0}};
}

core::Slice read_slice(store::StreamLog& log, const core::Demand& demand, Filter& filter) {
  auto found = log.read(demand.from, demand.events, text::mib);
  core::Slice slice{.demanded = demand.from, .from = std::max(demand.from, found.bounds.first)};
  slice.through = slice.from - 1;
  slice.diverged_after = divergence_of(log, demand.landmarks);
  if (!slice.diverged_after && demand.from > found.bounds.last + 1) {
    slice.diverged_after = found.bounds.first - 1;
  }
  if (slice.diverged_after || found.chunks.empty()) return slice;

  slice.storage = std::make_shared<const std::string>(std::move(found.packed));
  slice.through = found.chunks.back().landmark.last;
  slice.at_end = slice.through == found.bounds.last;
  slice.events.reserve(slice.through + 1 - slice.from);
  std::string_view packed = *slice.storage;
  for (const store::Chunk& chunk : found.chunks) {
    for (auto offset = chunk.first(); offset <= chunk.landmark.last; ++offset) {
      const auto event = core::take_event(packed);
      if (offset < slice.from || !filter.allows(event.data)) continue;
      slice.events.push_back({offset, chunk.time, event.key, event.data});
    }
  }
  constexpr std::size_t most_landmarks = 16;
  const std::span chunks{found.chunks};
  for (const auto& chunk : chunks.last(std::min(chunks.size(), most_landmarks))) {
    slice.landmarks.push_back(chunk.landmark);
  }
  return slice;
}

}  // namespace spillway::driver
