#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <list>
#include <memory>
#include <memory_resource>
#include <string_view>

#include "core/progress.hpp"
#include "core/retry.hpp"

namespace spillway::core {

struct Lane;

/// Keeps the text of entries alive. Only their route counts them, so that takes no atomic step.
struct Storage : boost::intrusive_ref_counter<Storage, boost::thread_unsafe_counter> {
  explicit Storage(std::shared_ptr<const void> kept, std::optional<std::uint64_t> since = {})
      : bytes{std::move(kept)}, shared_since{since} {}

  std::shared_ptr<const void> bytes;
  /// Where it began among all the bytes taken in. Unset if it holds one event alone.
  std::optional<std::uint64_t> shared_since;
};

/// An unsettled event that a route holds in memory.
struct alignas(64) Entry {
  enum class State : std::uint8_t { gone, waiting, ready, in_flight };

  // Each turn reads these of every entry, so they share one cache line.
  Position position = 0;
  boost::intrusive_ptr<const Storage> storage;
  Mark mark;
  std::uint64_t serial = 0;  ///< Of its current claim.
  std::uint32_t index = 0;
  State state = State::gone;
  bool has_row : 1 = false;
  bool urgent : 1 = false;  ///< It has had its turn and lost it, so it goes first.
  bool opens_attempt : 1 = false;
  bool condemned : 1 = false;  ///< A person has demoted it, so it ends with this claim.
  Lane* lane = nullptr;
  std::uint64_t permit = 0;  ///< What its claim holds of the route's limits.

  std::string_view key;
  std::string_view data;
  Time published;
  std::unique_ptr<History> history;
  Time due;
  std::pmr::list<Entry*>::iterator place_in_lane;

  [[nodiscard]] bool is_retry() const { return history && history->failures > 0; }
};
static_assert(sizeof(Entry) <= 128);

}  // namespace spillway::core
