#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spillway/records.hpp"

// Plain values that mirror `actor-stats --json`; docs/operating.md explains each field.
namespace spillway {

struct StreamStats {
  std::uint64_t first = 1, last = 0, bytes = 0, unreadable = 0, delayed = 0;
  std::string error;  ///< Set if the stream cannot be read.
};

/// What only a running runtime knows of a route, over about the last minute.
struct RouteActivity {
  double rate = 0;  ///< Events done a second.
  /// From publish to done.
  Duration latency_p50{}, latency_p90{}, latency_p99{};
  std::string waits_for_limit;
  std::string waits_for_store;
  Time waiting_since;
  std::optional<Time> throttled_until;
};

struct RouteStats {
  std::string state;
  std::string stream;
  std::uint64_t backlog = 0, in_flight = 0, retrying = 0;
  std::uint64_t done = 0, filtered = 0, dead = 0, dropped = 0, skipped = 0, replayed = 0;
  std::uint64_t failures = 0, timeouts = 0, orphaned = 0, interrupted = 0, snoozed = 0,
                throttled = 0;
  std::uint64_t demoted = 0;  ///< Like `dead`, but it never falls.
  double lag_seconds = 0;
  std::string to, dead_to;
  bool in_topology = true;
  RouteActivity activity;
};

struct JobRun {
  std::uint64_t number = 0;
  std::string outcome;  ///< `done`, `stalled`, `failed` or `timeout`; empty until it has one.
  std::string error;
  Time started;
  Time deadline;
  std::optional<Time> ended;
  std::uint64_t pages = 0, items = 0, done = 0, dead = 0;
};

std::string to_json(const JobRun& run);

struct JobStats {
  std::string state;
  std::uint64_t runs = 0, skipped_runs = 0;
  std::optional<Time> next_run;
  std::optional<JobRun> current_run;
  std::vector<JobRun> history;  ///< Newest last.
};

struct LimitStats {
  std::uint32_t running = 0;
  std::vector<std::string> routes;
  std::vector<std::string> waiting;
};

struct ActorStats {
  std::string path, kind, state;
  std::string route;
  std::uint64_t restarts = 0, crashes_in_a_row = 0, messages = 0, mailbox = 0;
  int pid = 0;  ///< Of a worker's child, or 0.
  std::string last_error;
  std::optional<Time> restart_at;
  // What a worker is on.
  std::string event, key;
  std::optional<Time> since;
  std::optional<Time> crashing_since;
  std::string node;
  std::string waits_for_store;  ///< The error that it is waiting out, if any.
  Time waiting_since;
};

struct NodeStats {
  std::string state;  ///< `running`, `frozen`, `silent` or `stopped`.
  int pid = 0;
  std::vector<std::string> leads;              ///< The routes whose state it keeps.
  std::map<std::string, std::uint64_t> holds;  ///< The events that it has claimed, by route.
};

struct Stats {
  bool running = false;
  bool responsive = false;  ///< The runtime answered in time.
  std::string node;         ///< Of many, the first that runs.
  int pid = 0;
  Time time;
  std::map<std::string, StreamStats> streams;
  std::map<std::string, RouteStats> routes;
  std::map<std::string, JobStats> jobs;
  std::map<std::string, LimitStats> limits;
  std::map<std::string, NodeStats> nodes;
  std::vector<ActorStats> actors;
  std::vector<Notice> notices;  ///< Oldest first.

  [[nodiscard]] std::string to_json() const;
};

}  // namespace spillway
