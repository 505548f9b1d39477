#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "core/event_batch.hpp"
#include "core/position.hpp"

// What passes between a route and its workers, whatever their kind.
namespace spillway::core {

/// Names one claim on one event. A result for any other claim on it is ignored.
struct Ticket {
  std::uint64_t serial = 0;
  std::uint32_t index = 0;
  Position position = 0;  ///< By this, a later owner of the route finds the claim.
};

struct Task {
  Ticket ticket;
  Offset offset = 0;
  std::string_view key;
  std::string_view data;
  std::uint32_t attempt = 1;
  bool opens_attempt = true;  ///< False for the later events of a batch.
};

struct Assignment {
  std::uint32_t slot = 0;
  std::vector<Task> tasks;
  std::vector<std::shared_ptr<const void>> storage;  ///< Keeps the tasks' text alive.
};

/// What there is to say about an attempt that did not simply succeed.
struct Trouble {
  Attempt attempt;
  std::optional<Duration> after;  ///< Of a snooze or a throttle.
  /// How many events share the blame. With more than one, none is charged.
  std::uint32_t suspects = 1;
  std::vector<Attempt> earlier;  ///< Failures that the worker retried by itself.
};

struct Result {
  Ticket ticket;
  bool started = true;                     ///< False if no child or handler had it.
  std::shared_ptr<const Trouble> trouble;  ///< Null if it is done, or was never taken up.
  std::uint32_t output_size = 0;           ///< Its share of the report's output, in bytes.
};

struct Report {
  std::uint32_t slot = 0;
  std::vector<Result> results;
  EventBatch output;
  Duration busy{};       ///< The time that these results took.
  Duration delay{};      ///< With no results: how long the slot's newest claims took to reach it.
  bool stalled = false;  ///< The worker is on a long attempt, and wants nothing queued behind it.
  bool closed = false;   ///< Its last report. What it has not answered never started.
};

}  // namespace spillway::core
