#pragma once

#include <boost/container/deque.hpp>
#include <deque>
#include <functional>
#include <unordered_set>
#include <vector>

#include "core/changes.hpp"
#include "core/entry.hpp"
#include "core/slice.hpp"
#include "core/work.hpp"

namespace spillway::core {

/// The unsettled events in memory, and the cursor behind which they lie.
class Window {
 public:
  /// The bytes of events past which the route takes in no more.
  static constexpr std::size_t byte_budget = std::size_t{8} << 20U;

  explicit Window(Progress& progress);

  /// The first offset that has yet to be read, or to be read again after a restart.
  [[nodiscard]] Offset next_offset() const;
  [[nodiscard]] bool is_rereading() const { return !unread_.empty(); }

  /// Gives up the unread events before `offset`. Returns how many those are.
  std::uint64_t skip_to(Offset offset);

  /// Begins a new generation after `offset`. Returns how many unread events lay past it.
  /// Every entry must have a row.
  std::uint64_t rewind_to(Offset offset);

  /// Calls `arrived` for each event that is not settled yet. Returns how many were filtered out.
  std::uint64_t take_in(const Slice& slice, const std::function<void(Entry&)>& arrived);
  Entry& take_in(Row row, const Mark& mark);

  void note_row(Entry& entry);
  void remove(Entry& entry);

  /// Null unless the ticket is for a current claim.
  Entry* find(const Ticket& ticket);
  [[nodiscard]] bool holds_row(Position position) const { return rows_.contains(position); }

  /// Includes those removed since the last `record`, in the state `gone`.
  [[nodiscard]] const std::vector<Entry*>& entries() const { return entries_; }
  [[nodiscard]] std::size_t open_count() const { return count_ - rows_.size(); }
  [[nodiscard]] std::size_t row_count() const { return rows_.size(); }
  [[nodiscard]] std::size_t open_bytes() const { return open_bytes_; }
  [[nodiscard]] std::size_t row_bytes() const { return row_bytes_; }

  /// Brings the progress up to date, and frees what was removed.
  void record();

 private:
  Entry& allocate();

  Progress& progress_;
  std::deque<Span> unread_;
  /// In long blocks, so that the processor can fetch ahead. A std::deque puts two in each.
  boost::container::deque<Entry, std::allocator<Entry>,
                          boost::container::deque_options_t<boost::container::block_size<64>>>
      slab_;
  std::vector<Entry*> free_;
  std::vector<Entry*> entries_;  ///< Those without a row are in order.
  std::unordered_set<Position> rows_;
  std::size_t count_ = 0;
  std::size_t open_bytes_ = 0;
  std::size_t row_bytes_ = 0;
  std::uint64_t bytes_taken_in_ = 0;
};

}  // namespace spillway::core
