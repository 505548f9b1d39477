#pragma once

#include "store/store.hpp"

namespace spillway::driver {

/// Appends to a stream, and keeps it within its hard caps whether or not a runtime is running.
store::Appended publish(store::StreamLog& log, const StreamSpec& spec, const store::Append& append,
                        const system::Deadline& deadline);

/// Gives offsets to some of the events that are due, or that SQL has published. Returns how long
/// until more are due, if any are delayed.
std::optional<Duration> release_due(store::StreamLog& log, const StreamSpec& spec);

/// The same, for all that are due.
inline std::optional<Duration> release_all_due(store::StreamLog& log, const StreamSpec& spec) {
  auto wait = release_due(log, spec);
  while (wait == Duration::zero()) wait = release_due(log, spec);
  return wait;
}

}  // namespace spillway::driver
