#pragma once

#include <list>
#include <memory>
#include <memory_resource>
#include <string_view>

#include "core/progress.hpp"
#include "core/retry.hpp"

namespace spillway::core {

struct Lane;

/// An unsettled event that a route holds in memory.
struct alignas(64) Entry {
  enum class State : std::uint8_t { gone, waiting, ready, in_flight };

  // Each turn reads these of every entry, so they share one cache line.
  Position position = 0;
  /// Where `storage` began among all the bytes taken in. Unset once it holds this event alone.
  std::optional<std::uint64_t> shared_since;
  Mark mark;
  std::uint64_t serial = 0;  ///< Of its current claim.
  std::uint32_t index = 0;
  State state = State::gone;
  bool has_row = false;
  bool urgent = false;  ///< It has had its turn and lost it, so it goes first.
  bool opens_attempt = false;
  Lane* lane = nullptr;

  std::string_view key;
  std::string_view data;
  std::shared_ptr<const void> storage;
  Time published;
  std::unique_ptr<History> history;

  Time due;
  std::pmr::list<Entry*>::iterator place_in_lane;
  std::uint64_t permit = 0;  ///< What its claim holds of the route's limits.
  bool condemned = false;    ///< A person has demoted it, so it ends with this claim.

  [[nodiscard]] bool is_retry() const { return history && history->failures > 0; }
};

}  // namespace spillway::core
