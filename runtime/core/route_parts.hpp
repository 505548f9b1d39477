#pragma once

#include <utility>

#include "core/lanes.hpp"
#include "core/ledger.hpp"
#include "core/outage.hpp"
#include "core/permits.hpp"
#include "core/pulse.hpp"
#include "core/ready_queues.hpp"
#include "core/slots.hpp"
#include "core/window.hpp"

namespace spillway::core {

inline constexpr const char* demoted_by_hand = "demoted by a command";

/// The state of one route, as the Dispatcher and the Judge share it.
struct RouteParts {
  RouteParts(const Policy& route_policy, Progress saved, Permits& shared_permits)
      : policy{route_policy}, permits{shared_permits}, progress{std::move(saved)} {}
  RouteParts(const RouteParts&) = delete;
  RouteParts& operator=(const RouteParts&) = delete;

  const Policy& policy;
  Permits& permits;
  Progress progress;
  Window window{progress};
  Ledger ledger{policy, progress, window};
  ReadyQueues ready;
  Lanes lanes{policy, window, ledger, ready};
  Slots slots{policy};
  Outage outage{policy, progress.outage};
  Pulse pulse;
  Time throttled_until;
  std::optional<std::uint64_t> isolated_serial;

  /// Demotes an entry that is ready or has just come back.
  void demote(Entry& entry, Reason reason, Now now) {
    ledger.bury(entry, reason, now);
    lanes.leave(entry, now.route);
  }

  /// Demotes an entry that no attempt has rejected.
  void reject(Entry& entry, std::string why, Now now) {
    ledger.history_of(entry).record(
        {.started = now.wall, .outcome = Ending::rejected, .error = std::move(why)});
    demote(entry, Reason::rejected, now);
  }
};

}  // namespace spillway::core
