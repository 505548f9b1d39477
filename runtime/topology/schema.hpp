#pragma once

#include <array>
#include <string_view>

#include "spillway/topology.hpp"

// Every key of a topology file, once. `describe(key, spec)` calls `key(name, member, help)` for
// each; the loader and the JSON Schema are both made from it.
namespace spillway::topology {

// Members whose C++ type does not say how they are written.
template <class Member>
struct AsSize {
  Member& member;
};
struct AsCommand {
  Command& member;
};
struct AsCommands {
  std::map<std::string, Command>& member;
};
struct AsCountOrOff {
  std::uint32_t& member;
};

constexpr auto choices(Format /*unused*/) { return std::array{"json", "text", "bytes"}; }
constexpr auto choices(Order /*unused*/) { return std::array{"none", "key", "strict"}; }
constexpr auto choices(Start /*unused*/) { return std::array{"oldest", "newest"}; }
constexpr auto choices(Overlap /*unused*/) { return std::array{"skip", "queue"}; }

template <class Key>
void describe(Key& key, RetentionSpec& spec) {
  key("keep", spec.keep, "How long events stay once every route has settled them.");
  key("max_size", AsSize<std::optional<std::uint64_t>>{spec.max_size},
      "A hard cap on the stream's size, which may drop unread events.");
  key("max_age", spec.max_age, "A hard cap on an event's age, which may drop unread events.");
}

template <class Key>
void describe(Key& key, StreamSpec& spec) {
  key("format", spec.format, "What an event is.");
  key("key", spec.key, "JSON Pointer to the ordering key.");
  key("id", spec.id, "JSON Pointer to an id. An event whose id is kept is not stored twice.");
  key("follow", spec.follow, "A file that another program appends to and rotates.");
  key("max_event_size", AsSize<std::uint64_t>{spec.max_event_size}, "The largest event.");
  key("retention", spec.retention, "When events are deleted.");
}

template <class Key>
void describe(Key& key, RetrySpec& spec) {
  key("max_attempts", spec.max_attempts, "Failed attempts that make a dead letter.");
  key("max_age", spec.max_age, "A failure this long after the first attempt makes a dead letter.");
  key("max_orphans", spec.max_orphans, "Deaths of its worker that make a dead letter.");
  key("backoff", spec.backoff, "The wait after the first failure.");
  key("factor", spec.factor, "How much longer each further wait is.");
  key("max_backoff", spec.max_backoff, "The longest wait.");
}

template <class Key>
void describe(Key& key, ExitCodes& spec) {
  key("done", spec.done, "Exit codes that mean success, besides 0.");
  key("rejected", spec.rejected, "Exit codes that make a dead letter at once.");
  key("throttled", spec.throttled, "Exit codes that make the route's limits wait.");
}

/// The keys that routes and jobs share.
template <class Key>
void describe_work(Key& key, RouteSpec& spec) {
  key("match", spec.match, "For each JSON Pointer, the values that are allowed.");
  key("order", spec.order, "What a retrying event holds up: nothing, its key, or everything.");
  key("concurrency", spec.concurrency, "The number of workers.");
  key("exec", AsCommand{spec.exec}, "A command that runs once for each attempt.");
  key("serve", AsCommand{spec.serve}, "A command that stays alive and speaks JSON Lines.");
  key("handler", spec.handler, "The name of a C++ handler.");
  key("env", spec.env, "Variables that are added to the children's environment.");
  key("stdin", spec.use_stdin, "Whether an exec child gets the event on standard input.");
  key("timeout", spec.timeout, "The wall-clock cap on an attempt.");
  key("idle_timeout", spec.idle_timeout, "The cap on time with no output and no heartbeat.");
  key("kill_grace", spec.kill_grace, "The time between SIGTERM and SIGKILL.");
  key("exit_codes", spec.exit_codes, "What an exec child's exit codes mean.");
  key("batch", spec.batch, "Events in one attempt.");
  key("prefetch", spec.prefetch, "Requests sent ahead to a serve child that works in order.");
  key("multiplex", spec.multiplex, "Requests that a serve child works on at once.");
  key("recycle_after", spec.recycle_after, "Events after which a serve child is replaced.");
  key("retire_after", spec.retire_after, "A serve child with no work for this long is ended.");
  key("retry", spec.retry, "An event's budget.");
  key("outage_after", AsCountOrOff{spec.outage_after}, "Failed first attempts that are an outage.");
  key("expire_after", spec.expire_after, "An event this old is demoted without a try.");
  key("max_lag", spec.max_lag, "The longest wait that actor-stats --check accepts.");
  key("limit", spec.limit, "The limits that attempts count against.");
  key("priority", spec.priority, "The highest goes first at a shared limit.");
  key("to", spec.to, "The stream that receives the output.");
  key("dead_to", spec.dead_to, "A stream that hears of each dead letter.");
}

template <class Key>
void describe(Key& key, RouteSpec& spec) {
  key("from", spec.from, "The stream to read.");
  key("start", spec.start, "Where a new route begins.");
  key("renamed_from", spec.renamed_from, "The route whose state this one takes over.");
  key("pull", spec.pull, "Leaves the work to `spillway next` and `spillway ack`.");
  describe_work(key, spec);
}

template <class Key>
void describe(Key& key, LimitSpec& spec) {
  key("count", spec.count, "How many events, or how much cost, any window may hold.");
  key("per", spec.per, "The length of the window.");
  key("concurrency", spec.concurrency, "How many attempts may run at once.");
  key("cost", spec.cost, "JSON Pointer to what an event costs.");
  key("per_key", spec.per_key, "One budget for each key.");
}

template <class Key>
void describe(Key& key, JobSpec& spec) {
  key("schedule", spec.schedule, "A five-field cron schedule.");
  key("every", spec.every, "The time between runs.");
  key("timezone", spec.timezone, "The time zone of the schedule.");
  key("run_timeout", spec.run_timeout, "The cap on a whole run.");
  key("overlap", spec.overlap, "What a tick during a run does.");
  key("pins", AsCommands{spec.pins}, "Commands whose output is fixed for the whole run.");
  key("list", AsCommand{spec.list}, "A command that prints one page of items.");
  key("page", spec.page, "The most items in a page.");
  key("format", spec.format, "What an item is.");
  key("key", spec.key, "JSON Pointer to an item's ordering key.");
  describe_work(key, spec.route);
}

template <class Key>
void describe(Key& key, RestartSpec& spec) {
  key("backoff", spec.backoff, "The wait before the second restart in a row. It then doubles.");
  key("max_backoff", spec.max_backoff, "The longest wait.");
}

template <class Key>
void describe(Key& key, Topology& spec) {
  key("data", spec.data, "The folder that holds all state.");
  key("database", spec.database, "A PostgreSQL URL, in place of the data folder, for many nodes.");
  key("node", spec.node, "This runtime's name. The default is the host name.");
  key("lease", spec.lease, "With database: how long a silent node keeps its claims.");
  key("shutdown_grace", spec.shutdown_grace, "How long a stop waits for running attempts.");
  key("http", spec.http, "The address and port of the dashboard, metrics and publishing.");
  key("http_token", spec.http_token, "The token for all of HTTP, in place of a generated one.");
  key("publish_token", spec.publish_token, "The token that can only publish, likewise.");
  key("restart", spec.restart, "The crash-loop backoff of actors and children.");
  key("streams", spec.streams, "Durable sequences of events, by name.");
  key("routes", spec.routes, "Consumers of streams, by name.");
  key("limits", spec.limits, "Rates and concurrency that routes share, by name.");
  key("jobs", spec.jobs, "Scheduled routes that feed themselves, by name.");
}

}  // namespace spillway::topology
