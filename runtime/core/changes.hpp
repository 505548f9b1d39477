#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/event_batch.hpp"
#include "core/position.hpp"
#include "core/retry.hpp"

namespace spillway::core {

/// Retries of timed-out attempts are paged in apart, since they get only some of the workers.
enum class Tempo : std::uint8_t { quick, slow };

/// An unsettled event that is set aside with its own copy of the data: retrying, or parked.
struct Row {
  Position position = 0;
  std::string key;
  std::string data;
  Time published;
  std::optional<std::string> lane;  ///< Rows in a lane wake by its gate, others by `due`.
  Time due;
  std::optional<History> history;

  [[nodiscard]] Tempo tempo() const {
    return history && history->timed_out ? Tempo::slow : Tempo::quick;
  }
};

struct DeadRow {
  Row row;
  Reason reason = Reason::attempts;
  Time died;  ///< On the wall clock.
  std::string error;
};

/// Says that a lane has rows, and when to look at them. Too early, or with no rows, is harmless.
struct Gate {
  Time due;
  Tempo tempo = Tempo::quick;
};

/// What one turn did. It is committed whole, and before any attempt that the turn ordered starts.
struct Changes {
  std::vector<Row> put;
  std::vector<Position> erase;  ///< Applied after `put`.
  std::vector<DeadRow> put_dead;
  std::vector<Position> erase_dead;  ///< Applied before `put_dead`.
  std::map<std::string, std::optional<Gate>, std::less<>> gates;
  EventBatch output;
  std::vector<Notice> notices;
  /// False if only claims changed, which must outlive a crash but need not outlive a power cut.
  bool needs_sync = false;
  bool any = false;
};

}  // namespace spillway::core
