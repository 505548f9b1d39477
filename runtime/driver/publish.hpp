#pragma once

#include "store/store.hpp"

namespace spillway::driver {

/// Appends to a stream, and keeps it within its hard caps whether or not a runtime is running.
store::Appended publish(store::StreamLog& log, const StreamSpec& spec, const store::Append& append,
                        const system::Deadline& deadline);

/// Checks and appends events that SQL has published, unless another has been first.
void take_in(store::StreamLog& log, const StreamSpec& spec, std::span<const store::Incoming> page);

/// Gives offsets to some of the events that are due, or that SQL has published. Returns how long
/// until more are due, if any are delayed.
std::optional<Duration> release_due(store::StreamLog& log, const StreamSpec& spec);

/// The same, for all that are due, unless more keep coming.
inline std::optional<Duration> release_all_due(store::StreamLog& log, const StreamSpec& spec) {
  auto wait = release_due(log, spec);
  for (const system::Deadline enough{std::chrono::seconds{5}};
       wait == Duration::zero() && !enough.passed();)
    wait = release_due(log, spec);
  return wait;
}

}  // namespace spillway::driver
