#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "spillway/time.hpp"

// What Spillway keeps for people to read. All are plain values.
namespace spillway {

/// Something that an operator should know.
struct Notice {
  Time time;
  std::string kind;
  std::string route;  ///< Empty if it concerns no single route.
  std::string message;
};

/// Every way that an attempt can end. The values are stored, so new ones go last.
enum class Ending : std::uint8_t {
  done,
  failed,
  timeout,
  idle_timeout,
  rejected,
  orphaned,
  snoozed,
  throttled,
  interrupted,
};

/// Why an event is a dead letter. The values are stored, so new ones go last.
enum class Reason : std::uint8_t { attempts, age, orphans, rejected, expired, unreadable };

const char* name_of(Ending ending);
const char* name_of(Reason reason);

struct Attempt {
  Time started;
  Duration duration{};
  Ending outcome = Ending::failed;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::string error;
};

struct DeadLetter {
  std::string event;  ///< `STREAM:OFFSET`, or `STREAM:unreadable-N`.
  std::string stream;
  std::string route;  ///< Empty for an unreadable line.
  std::string key;
  Reason reason = Reason::attempts;
  Time time;
  std::string error;
  std::string data;
  std::vector<Attempt> attempts;  ///< The first and the newest, up to 50.
};

/// Chooses dead letters. An empty member allows everything.
struct DeadFilter {
  std::vector<std::string> events;
  std::optional<Reason> reason;
  std::optional<std::string> key;
  std::optional<Time> since;
  std::optional<Time> until;
  std::string error;  ///< Text that the last error contains.
};

}  // namespace spillway
