#include "driver/publish.hpp"

#include "driver/retention.hpp"

namespace spillway::driver {

store::Appended publish(store::StreamLog& log, const StreamSpec& spec, const store::Append& append,
                        const system::Deadline& deadline) {
  auto appended = log.append(append, deadline);
  try {
    while (has_caps(spec) && enforce_caps(log, spec, system::wall_now())) {
    }
  } catch (const StoreError&) {
    return appended;  // The events are stored, and the next writer applies the caps.
  }
  return appended;
}

std::optional<Duration> release_due(store::StreamLog& log) {
  const auto next = log.summary().next_delayed;
  if (!next) return std::nullopt;
  const Time now = system::wall_now();
  if (*next > now) return *next - now;
  log.release_delayed(now);
  return Duration::zero();
}

}  // namespace spillway::driver
