#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spillway/time.hpp"

// Plain values that mirror the topology file key for key; docs/topology.md explains each one.
namespace spillway {

enum class Format : std::uint8_t { json, text, bytes };
enum class Order : std::uint8_t { none, key, strict };
enum class Start : std::uint8_t { oldest, newest };
enum class Overlap : std::uint8_t { skip, queue };

/// A program and its arguments. No shell reads them.
using Command = std::vector<std::string>;

struct RetentionSpec {
  Duration keep = std::chrono::hours{24};
  std::optional<std::uint64_t> max_size;
  std::optional<Duration> max_age;

  bool operator==(const RetentionSpec&) const = default;
};

struct StreamSpec {
  Format format = Format::json;
  std::string key;
  std::string id;
  std::string follow;
  std::uint64_t max_event_size = std::uint64_t{16} << 20U;
  RetentionSpec retention;

  bool operator==(const StreamSpec&) const = default;
};

struct RetrySpec {
  std::uint32_t max_attempts = 5;
  std::optional<Duration> max_age;
  std::uint32_t max_orphans = 3;
  Duration backoff = std::chrono::seconds{5};
  double factor = 4;
  Duration max_backoff = std::chrono::minutes{5};

  bool operator==(const RetrySpec&) const = default;
};

struct ExitCodes {
  std::vector<std::uint32_t> done;
  std::vector<std::uint32_t> rejected;
  std::vector<std::uint32_t> throttled;

  bool operator==(const ExitCodes&) const = default;
};

struct RouteSpec {
  std::string from;
  std::optional<Start> start;
  std::string renamed_from;
  std::map<std::string, std::vector<std::string>> match;
  std::optional<Order> order;
  std::uint32_t concurrency = 4;

  // Exactly one of these four says who does the work.
  Command exec;
  Command serve;
  std::string handler;
  bool pull = false;

  std::map<std::string, std::string> env;
  std::optional<bool> use_stdin;
  std::optional<Duration> timeout;
  std::optional<Duration> idle_timeout;
  Duration kill_grace = std::chrono::seconds{5};
  ExitCodes exit_codes;
  std::uint32_t batch = 1;
  std::uint32_t prefetch = 1;
  std::uint32_t multiplex = 1;
  std::optional<std::uint32_t> recycle_after;
  Duration retire_after = std::chrono::minutes{1};
  RetrySpec retry;
  std::uint32_t outage_after = 20;  ///< 0 is `off`.
  std::optional<Duration> expire_after;
  Duration max_lag = std::chrono::hours{1};
  std::vector<std::string> limit;
  std::int32_t priority = 0;
  std::string to;
  std::string dead_to;

  bool operator==(const RouteSpec&) const = default;
};

struct LimitSpec {
  std::optional<std::uint32_t> count;
  std::optional<Duration> per;
  std::optional<std::uint32_t> concurrency;
  std::string cost;
  bool per_key = false;

  bool operator==(const LimitSpec&) const = default;
};

struct JobSpec {
  std::string schedule;
  std::optional<Duration> every;
  std::string timezone = "UTC";
  Duration run_timeout = std::chrono::hours{3};
  Overlap overlap = Overlap::skip;
  std::map<std::string, Command> pins;
  Command list;
  std::uint32_t page = 1000;
  Format format = Format::text;
  std::string key;
  RouteSpec route;  ///< Without `from`, `start`, `renamed_from` and `pull`.

  bool operator==(const JobSpec&) const = default;
};

struct RestartSpec {
  Duration backoff = std::chrono::milliseconds{100};
  Duration max_backoff = std::chrono::seconds{30};

  bool operator==(const RestartSpec&) const = default;
};

struct Topology {
  /// Where relative paths start, and every child's working folder.
  std::filesystem::path folder = ".";
  std::string data = "spillway.data";
  std::string database;  ///< A PostgreSQL URL. Empty means that all state is in `data`.
  std::string node;      ///< Empty means the host name.
  Duration lease = std::chrono::seconds{30};
  Duration shutdown_grace = std::chrono::seconds{30};
  std::string http;        ///< Empty means off.
  std::string http_token;  ///< Empty means one that is made on first start.
  std::string publish_token;
  RestartSpec restart;
  std::map<std::string, StreamSpec> streams;
  std::map<std::string, RouteSpec> routes;
  std::map<std::string, LimitSpec> limits;
  std::map<std::string, JobSpec> jobs;

  /// Reads and validates a YAML file. Throws TopologyError with every problem in it.
  static Topology load(const std::filesystem::path& file);

  /// The same for YAML text. `name` stands for the file in errors.
  static Topology parse(std::string_view yaml, const std::filesystem::path& folder = ".",
                        const std::string& name = "topology");

  /// Checks a topology built in code, as Runtime's constructor does. Throws TopologyError.
  void validate() const;

  bool operator==(const Topology&) const = default;
};

}  // namespace spillway
