#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "spillway/time.hpp"

namespace spillway {

/// One event as a handler sees it. The reference is valid until the handler returns; copy to keep.
struct Event {
  std::string stream;
  std::uint64_t offset = 0;
  std::string key;  ///< Empty if the event has none.
  std::string data;
  std::uint32_t attempt = 1;  ///< One more than the number of its failures.

  /// `STREAM:OFFSET`, the same on every attempt.
  [[nodiscard]] std::string id() const { return stream + ':' + std::to_string(offset); }
};

/// What a handler says about its event.
struct Outcome {
  enum class Status : std::uint8_t { done, failed, rejected, snoozed, throttled };

  Status status = Status::done;
  std::string error;
  std::optional<Duration> after;
  std::vector<std::string> output;

  /// `output` goes to the route's `to` stream, exactly once.
  static Outcome done(std::vector<std::string> output = {}) {
    return {Status::done, {}, {}, std::move(output)};
  }
  /// Spends an attempt; the event is retried while its budget lasts.
  static Outcome failed(std::string error) { return {Status::failed, std::move(error), {}, {}}; }
  /// Makes the event a dead letter at once.
  static Outcome rejected(std::string error) {
    return {Status::rejected, std::move(error), {}, {}};
  }
  /// Runs this event again later, and spends no attempt.
  static Outcome snoozed(Duration after) { return {Status::snoozed, {}, after, {}}; }
  /// Makes the route's limits wait, or the route if it has none. Spends no attempt.
  static Outcome throttled(Duration after) { return {Status::throttled, {}, after, {}}; }
};

/// Called from up to `concurrency` threads at once. An exception is a failure. The token asks the
/// handler to return: its deadline has passed, or the runtime's shutdown grace has.
using Handler = std::function<Outcome(const Event&, std::stop_token)>;

/// Takes up to `batch` events. Returns one outcome for them all, or one for each.
using BatchHandler = std::function<std::vector<Outcome>(std::span<const Event>, std::stop_token)>;

}  // namespace spillway
