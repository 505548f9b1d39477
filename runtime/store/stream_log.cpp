#include "store/stream_log.hpp"

namespace spillway::store {

Offset first_since(StreamLog& log, Time time) {
  // A chunk's time is never before that of the chunk before it.
  const Bounds bounds = log.bounds();
  Offset low = bounds.first;
  Offset high = bounds.last + 1;
  while (low < high) {
    const Offset middle = low + (high - low) / 2;
    const auto chunk = log.chunk_at(middle);
    if (chunk && chunk->time < time) {
      low = chunk->landmark.last + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace spillway::store
