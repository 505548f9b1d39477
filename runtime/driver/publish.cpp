#include "driver/publish.hpp"

#include "driver/retention.hpp"
#include "ingest/intake.hpp"

namespace spillway::driver {

void take_in(store::StreamLog& log, const StreamSpec& spec, std::span<const store::Incoming> page) {
  ingest::Intake intake{spec};
  for (auto event = page.begin(); event != page.end();) {
    core::EventBatch batch;
    store::Append append{.due = event->due};
    for (; event != page.end() && event->due == append.due; ++event) {
      append.taken.push_back(event->number);
      if (const auto problem = intake.add(batch, event->data, {event->key, event->id})) {
        append.unreadable.push_back(
            {0, system::wall_now(), "published from SQL: " + *problem, event->data});
      }
    }
    append.packed = batch.packed;
    if (log.append(append, system::Deadline{Duration{}}).conflict) return;
  }
}

store::Appended publish(store::StreamLog& log, const StreamSpec& spec, const store::Append& append,
                        const system::Deadline& deadline) {
  auto appended = log.append(append, deadline);
  try {
    enforce_caps_fully(log, spec);
  } catch (const StoreError&) {
    return appended;  // The events are stored, and the next writer applies the caps.
  }
  return appended;
}

std::optional<Duration> release_due(store::StreamLog& log, const StreamSpec& spec) {
  const store::StreamSummary summary = log.summary();
  const auto& next = summary.next_delayed;
  if (summary.has_incoming) take_in(log, spec, log.incoming());
  if (summary.has_incoming && (!next || *next > system::wall_now())) return Duration::zero();
  if (!next) return std::nullopt;
  const Time now = system::wall_now();
  if (*next > now) return *next - now;
  log.release_delayed(now);
  return Duration::zero();
}

}  // namespace spillway::driver
