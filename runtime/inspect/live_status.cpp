#include "inspect/live_status.hpp"

namespace spillway::inspect {

Presence ask_runtime(store::Store& store) {
  const std::string before = store.status();
  // A runtime that has lost the ring still answers at its next poll.
  for (system::Deadline deadline{std::chrono::milliseconds{2500}}, ring_again{Duration{}};;) {
    const bool running = store.registered_runtime().has_value();
    const std::string status = store.status();
    if (!running || status != before || !deadline.pause()) {
      Presence presence{running, running && status != before};
      try {
        presence.status = core::decode<LiveStatus>(status);
      } catch (const StoreError&) {
        presence.responsive = false;  // The status is not synced, so a power cut may tear it.
      }
      return presence;
    }
    if (!ring_again.passed()) continue;
    store.ring(store::status_topic);
    ring_again = system::Deadline{std::chrono::milliseconds{100}};
  }
}

}  // namespace spillway::inspect
