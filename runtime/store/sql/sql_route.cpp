#include "store/sql/sql_route.hpp"

namespace spillway::store::sql {
namespace {

/// The columns that `aside` and `dead` have in common.
core::Row event_of(const Row& row) {
  core::Row event{
      .position = row.number(1), .key = row.text(2), .data = row.text(8), .published = row.time(3)};
  if (!row.is_null(4)) event.history = core::decode<core::History>(row.bytes(4));
  return event;
}

core::Row live_row_of(const Row& row) {
  core::Row event = event_of(row);
  if (!row.is_null(5)) event.lane = row.text(5);
  event.due = row.time(6);
  return event;
}

core::DeadRow dead_row_of(const Row& row) {
  return {event_of(row), static_cast<Reason>(row.number(5)), row.time(6), row.text(7)};
}

}  // namespace

LaneGate SqlRoute::gate_of(const Row& row) {
  return {row.text(0), {row.time(1), static_cast<core::Tempo>(row.number(2))}};
}

std::optional<core::Progress> SqlRoute::progress() {
  return database_.first(
      "SELECT progress FROM spillway.routes WHERE route = $1 AND progress IS NOT NULL", {route_},
      [](const Row& row) { return core::decode<core::Progress>(row.bytes(0)); });
}

std::optional<core::Row> SqlRoute::row(Position position) {
  return database_.first("SELECT * FROM spillway.aside WHERE route = $1 AND position = $2",
                         {route_, position}, live_row_of);
}

std::vector<DueRow> SqlRoute::rows_by_due(core::Tempo tempo, std::size_t limit) {
  return database_.all(
      "SELECT position, due FROM spillway.aside WHERE route = $1 AND lane IS NULL AND tempo = $2 "
      "ORDER BY due, position LIMIT $3",
      {route_, tempo, limit}, [](const Row& row) {
        return DueRow{row.number(0), row.time(1)};
      });
}

std::vector<core::Row> SqlRoute::lane_rows(const std::string& lane, Position from,
                                           std::size_t limit) {
  return database_.all(
      "SELECT * FROM spillway.aside WHERE route = $1 AND lane = $2 AND position >= $3 "
      "ORDER BY position LIMIT $4",
      {route_, lane, from, limit}, live_row_of, true);
}

std::vector<core::Row> SqlRoute::rows_from(Position from, std::size_t limit) {
  return database_.all(
      "SELECT * FROM spillway.aside WHERE route = $1 AND position >= $2 ORDER BY position LIMIT $3",
      {route_, from, limit}, live_row_of, true);
}

RowCounts SqlRoute::count_rows_from(Position from) {
  return database_
      .all(
          "SELECT count(*), count(history) FROM spillway.aside WHERE route = $1 AND position >= $2",
          {route_, from},
          [](const Row& row) {
            return RowCounts{row.number(0), row.number(1)};
          })
      .at(0);
}

std::vector<LaneGate> SqlRoute::gates_by_due(core::Tempo tempo, std::size_t limit) {
  return database_.all(
      "SELECT lane, due, tempo FROM spillway.gates WHERE route = $1 AND tempo = $2 "
      "ORDER BY due LIMIT $3",
      {route_, tempo, limit}, gate_of);
}

std::vector<core::DeadRow> SqlRoute::dead_from(Position from, std::size_t limit) {
  return database_.all(
      "SELECT * FROM spillway.dead WHERE route = $1 AND position >= $2 ORDER BY position LIMIT $3",
      {route_, from, limit}, dead_row_of, true);
}

std::vector<Parcel> SqlRoute::outbox() {
  return database_.all(
      "SELECT sequence, stamp, stream, events AS data FROM spillway.outbox WHERE route = $1 "
      "ORDER BY sequence LIMIT 1000",
      {route_},
      [](const Row& row) {
        return Parcel{row.number(0), row.number(1), row.text(2), row.text(3)};
      },
      true);
}

void SqlRoute::clear_outbox_through(std::uint64_t sequence) {
  database_.change("DELETE FROM spillway.outbox WHERE route = $1 AND sequence <= $2",
                   {route_, sequence});
}

std::uint64_t SqlRoute::post(const std::string& body) {
  const auto id = database_.change(
      "INSERT INTO spillway.inbox (route, body) VALUES ($1, $2) RETURNING id", {route_, body});
  // Replies whose senders were killed before they read them.
  if (id % 100 == 0) {
    database_.change("DELETE FROM spillway.inbox WHERE id < $1 - 1000 AND reply IS NOT NULL", {id});
  }
  return id;
}

std::optional<Letter> SqlRoute::next_letter() {
  return database_.first(
      "SELECT id, body FROM spillway.inbox WHERE route = $1 AND reply IS NULL ORDER BY id LIMIT 1",
      {route_}, [](const Row& row) {
        return Letter{row.number(0), row.text(1)};
      });
}

std::optional<std::string> SqlRoute::reply_to(std::uint64_t id) {
  return database_.first(
      "SELECT reply FROM spillway.inbox WHERE route = $1 AND id = $2 AND reply IS NOT NULL",
      {route_, id}, first_text);
}

void SqlRoute::withdraw(std::uint64_t id) {
  database_.change("DELETE FROM spillway.inbox WHERE id = $1", {id});
}

}  // namespace spillway::store::sql
