#pragma once

#include "store/store.hpp"

namespace spillway::driver {

/// Appends to a stream, and keeps it within its hard caps whether or not a runtime is running.
store::Appended publish(store::StreamLog& log, const StreamSpec& spec, const store::Append& append,
                        const system::Deadline& deadline);

/// Gives some of the due events their offsets. Returns how long until more are due, if any are
/// delayed.
std::optional<Duration> release_due(store::StreamLog& log);

/// The same, for all that are due.
inline std::optional<Duration> release_all_due(store::StreamLog& log) {
  auto wait = release_due(log);
  while (wait == Duration::zero()) wait = release_due(log);
  return wait;
}

}  // namespace spillway::driver
