#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/event_batch.hpp"
#include "core/position.hpp"
#include "core/retry.hpp"

namespace spillway::core {

/// Rows are paged in by these three apart, so that those which must wait keep no others on disk.
enum class Tempo : std::uint8_t {
  fresh,  ///< It has not failed, so even an outage lets it run.
  quick,
  slow,  ///< It timed out, so it gets only some of the workers.
};
inline constexpr std::array tempos{Tempo::fresh, Tempo::quick, Tempo::slow};

inline Tempo tempo_of(const History* history) {
  if (history == nullptr || history->failures == 0) return Tempo::fresh;
  return history->timed_out ? Tempo::slow : Tempo::quick;
}

/// An unsettled event that is set aside with its own copy of the data: retrying, or parked.
struct Row {
  Position position = 0;
  std::string key;
  std::string data;
  Time published;
  std::optional<std::string> lane;  ///< Rows in a lane wake by its gate, others by `due`.
  Time due;
  std::optional<History> history;

  [[nodiscard]] Tempo tempo() const { return tempo_of(history ? &*history : nullptr); }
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
  Tempo tempo = Tempo::fresh;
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
