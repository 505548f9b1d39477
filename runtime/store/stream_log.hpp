#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/position.hpp"
#include "core/progress.hpp"
#include "system/clock.hpp"

namespace spillway::store {

using core::Offset;

struct Bounds {
  Offset first = 1;  ///< `last + 1` if nothing is kept.
  Offset last = 0;
};

struct StreamSummary {
  Bounds bounds;
  std::uint64_t bytes = 0;
  std::uint64_t unreadable = 0;
  std::uint64_t delayed = 0;
  std::optional<Time> next_delayed;
  bool has_incoming = false;
};

/// An input line that is no valid event.
struct Unreadable {
  std::uint64_t number = 0;  ///< Given by the store.
  Time time;
  std::string error;  ///< With the place of the line.
  std::string data;
};

/// How far a source has been copied into the stream. It moves in the same commit as the events.
struct Bookmark {
  std::string source;
  std::string expected;  ///< If the stored value differs, nothing is appended.
  std::string next;
};

/// An event that SQL has published, and that is not in the stream yet.
struct Incoming {
  std::uint64_t number = 0;
  std::string key, id, data;
  std::optional<Time> due;
};

struct Append {
  std::string_view packed;  ///< Of an EventBatch.
  std::optional<Time> due;  ///< Until then, the events have no offsets.
  std::vector<Unreadable> unreadable;
  std::optional<Bookmark> bookmark;
  std::vector<std::uint64_t> taken;  ///< Incoming events. If one is gone, nothing is appended.
};

struct Appended {
  Offset first = 0;  ///< Of the stored events, unless they are delayed.
  std::uint64_t stored = 0;
  std::uint64_t duplicates = 0;
  std::vector<std::uint32_t> left_out;  ///< Which events those were, counted from 0.
  bool conflict = false;                ///< The bookmark, or what it takes, was not as expected.
};

/// Events that were stored together.
struct Chunk {
  core::Landmark landmark;
  std::uint64_t count = 0;
  Time time;

  [[nodiscard]] Offset first() const { return landmark.last + 1 - count; }
};

struct Chunks {
  Bounds bounds;
  std::vector<Chunk> chunks;
  std::string packed;  ///< The events of all the chunks.
};

/// One stream's events. Thread-safe; each call is atomic, and throws StoreError if it fails.
class StreamLog {
 public:
  virtual ~StreamLog() = default;

  /// Returns once the events are synced. One whose id is still kept is left out.
  virtual Appended append(const Append& append, const system::Deadline& deadline) = 0;
  /// Gives offsets to some of the delayed events that are due. Returns how many.
  virtual std::uint64_t release_delayed(Time now) = 0;
  /// A page of the oldest.
  virtual std::vector<Incoming> incoming() { return {}; }
  virtual std::string bookmark(const std::string& source) = 0;

  virtual Bounds bounds() = 0;
  virtual StreamSummary summary() = 0;
  /// Whole chunks, from the one that holds `from`, until either amount is reached or one is
  /// damaged. If that is the first, it throws Damaged.
  virtual Chunks read(Offset from, std::size_t events, std::size_t bytes) = 0;
  /// The first kept chunk that ends at or after `offset`.
  virtual std::optional<Chunk> chunk_at(Offset offset) = 0;
  /// The first offset from which the stream takes at most `bytes`. The newest event always fits.
  virtual Offset first_within(std::uint64_t bytes) = 0;

  /// Deletes some of the events before `offset`, and frees their space. True if more are left.
  virtual bool trim_before(Offset offset) = 0;

  /// A page of those after `number`.
  virtual std::vector<Unreadable> unreadable_after(std::uint64_t number) = 0;
  virtual void drop_unreadable(const std::vector<std::uint64_t>& numbers) = 0;
};

/// The first offset that was stored at or after `time`.
Offset first_since(StreamLog& log, Time time);

}  // namespace spillway::store
