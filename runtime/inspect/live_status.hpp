#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/codec.hpp"
#include "spillway/stats.hpp"
#include "store/store.hpp"

namespace spillway {

inline auto members(ActorStats& a) {
  return std::tie(a.path, a.kind, a.state, a.route, a.restarts, a.crashes_in_a_row, a.messages,
                  a.mailbox, a.pid, a.last_error, a.restart_at, a.event, a.key, a.since,
                  a.crashing_since, a.waits_for_store, a.waiting_since);
}

namespace inspect {

struct LiveRoute {
  std::string route;
  std::uint64_t done_per_hour = 0;
  Duration latency_p50{}, latency_p90{}, latency_p99{};
  std::string waits_for_limit;
  std::optional<Time> throttled_until;
  bool leads = false;
};
inline auto members(LiveRoute& r) {
  return std::tie(r.route, r.done_per_hour, r.latency_p50, r.latency_p90, r.latency_p99,
                  r.waits_for_limit, r.throttled_until, r.leads);
}

struct LiveLimit {
  std::string limit;
  std::uint32_t running = 0;
};
inline auto members(LiveLimit& l) { return std::tie(l.limit, l.running); }

/// What a runtime knows of itself and does not store.
struct LiveStatus {
  std::string node;
  int pid = 0;
  Time time;
  std::vector<ActorStats> actors;
  std::vector<LiveRoute> routes;
  std::vector<LiveLimit> limits;
  std::vector<Notice> unsaved_notices;
};
inline auto members(LiveStatus& s) {
  return std::tie(s.node, s.pid, s.time, s.actors, s.routes, s.limits, s.unsaved_notices);
}

struct Presence {
  store::Node::State state = store::Node::State::live;
  bool responsive = true;
  LiveStatus status;  ///< The last that was said, if it is not responsive.
};

/// Asks each runtime of the data. It waits a bounded time for a frozen one.
std::vector<Presence> ask_runtimes(store::Store& store);

}  // namespace inspect
}  // namespace spillway
