#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/changes.hpp"
#include "core/progress.hpp"
#include "core/seek.hpp"

namespace spillway::store {

using core::Position;
using core::RowCounts;

/// Events that a route has committed to send to a stream.
struct Parcel {
  std::uint64_t sequence = 0;  ///< Given by the store.
  std::uint64_t stamp = 0;     ///< Random, so that a stream can tell which parcel it got last.
  std::string stream;
  std::string packed;
};

/// A person's command in a route's inbox, or the owner's reply to it.
struct Letter {
  std::uint64_t id = 0;
  std::string body;
};

/// A bulletin for a route's lead, or a dispatch for one of the nodes that work on it.
struct Mail {
  static constexpr std::uint64_t for_lead = 0;

  std::uint64_t id = 0;  ///< Given by the store.
  std::uint64_t session = for_lead;
  std::string body;
};

struct Commit {
  const core::Progress* progress = nullptr;
  core::Changes changes;
  std::vector<Parcel> parcels;
  std::vector<Letter> replies;
  std::optional<Position> discard_from;  ///< Deletes the rows from there on.
  bool hurry = false;                    ///< Makes every row and gate due.
  bool relane = false;                   ///< Lays the rows out for `progress->laning`.
  std::vector<Mail> mail;
  std::vector<std::uint64_t> read_mail;
  /// A server's answer can be lost. To it, a commit with the stamp of the last, unless that is 0,
  /// is a retry that changes nothing.
  std::uint64_t stamp = 0;
};

struct DueRow {
  Position position = 0;
  Time due;
};

struct LaneGate {
  std::string lane;
  core::Gate gate;
};

/// Another owner has taken the route over. Trying again cannot help.
class OwnershipLost : public Error {
 public:
  using Error::Error;
};

/// The right to change a route's state, until it is destroyed.
class Ownership {
 public:
  virtual ~Ownership() = default;

  /// Throws OwnershipLost if another owner has taken over since.
  virtual void commit(const Commit& commit) = 0;
  /// Moves all of the route's state to a name that has none.
  virtual void rename(const std::string& name) = 0;
  /// Deletes all of the route's state but its outbox, which must still be delivered.
  virtual void forget() = 0;
};

/// One route's state. Thread-safe; each call is atomic, and throws StoreError if it fails.
/// A page of rows stops early at a few megabytes, but has one if there is one.
class RouteStore {
 public:
  virtual ~RouteStore() = default;

  /// For a command, which must be brief. Null while someone else owns the route.
  virtual std::unique_ptr<Ownership> try_own() = 0;
  virtual std::optional<core::Progress> progress() = 0;

  virtual std::optional<core::Row> row(Position position) = 0;
  /// The rows in no lane, earliest first.
  virtual std::vector<DueRow> rows_by_due(core::Tempo tempo, std::size_t limit) = 0;
  virtual std::vector<core::Row> lane_rows(const std::string& lane, Position from,
                                           std::size_t limit) = 0;
  virtual std::vector<core::Row> rows_from(Position from, std::size_t limit) = 0;
  virtual RowCounts count_rows_from(Position from) = 0;

  virtual std::vector<LaneGate> gates_by_due(core::Tempo tempo, std::size_t limit) = 0;
  virtual std::vector<LaneGate> gates_of(std::span<const std::string> lanes) = 0;

  virtual std::vector<core::DeadRow> dead_from(Position from, std::size_t limit) = 0;

  /// The oldest parcels.
  virtual std::vector<Parcel> outbox() = 0;
  virtual void clear_outbox_through(std::uint64_t sequence) = 0;

  virtual std::uint64_t post(const std::string& body) = 0;
  /// The oldest letter that has no reply.
  virtual std::optional<Letter> next_letter() = 0;
  virtual std::optional<std::string> reply_to(std::uint64_t id) = 0;
  virtual void withdraw(std::uint64_t id) = 0;
};

}  // namespace spillway::store
