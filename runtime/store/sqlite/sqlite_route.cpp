#include "store/sqlite/sqlite_route.hpp"

#include "text/units.hpp"

namespace spillway::store::sqlite {
namespace {

constexpr std::size_t page_bytes = 2 * text::mib;
constexpr int data_column = 8;

/// The columns that `aside` and `dead` have in common.
core::Row event_of(const Query& row) {
  core::Row event{.position = row.number(1),
                  .key = row.text(2),
                  .data = row.text(data_column),
                  .published = row.time(3)};
  if (!row.is_null(4)) event.history = core::decode<core::History>(row.bytes(4));
  return event;
}

core::Row live_row_of(const Query& row) {
  core::Row event = event_of(row);
  if (!row.is_null(5)) event.lane = row.text(5);
  event.due = row.time(6);
  return event;
}

core::DeadRow dead_row_of(const Query& row) {
  return {event_of(row), static_cast<Reason>(row.number(5)), row.time(6), row.text(7)};
}

Parcel parcel_of(const Query& row) {
  return {row.number(0), row.number(1), row.text(2), row.text(3)};
}

LaneGate gate_of(const Query& row) {
  return {row.text(0), {row.time(1), static_cast<core::Tempo>(row.number(2))}};
}

/// The query's rows, until those of `sized_column` fill a page.
template <class Convert>
auto page_of(Query query, Convert convert, int sized_column = 0) {
  std::vector<decltype(convert(query))> page;
  for (std::size_t size = 0; size < page_bytes && query.next();) {
    page.push_back(convert(query));
    if (sized_column != 0) size += query.bytes(sized_column).size();
  }
  return page;
}

class SqliteRoute final : public RouteStore {
 public:
  SqliteRoute(StateFile& state, std::string route) : state_{state}, route_{std::move(route)} {}

  std::unique_ptr<Ownership> try_own() override { return try_own_route(state_, route_); }

  std::optional<core::Progress> progress() override {
    return first_of([](const Query& row) { return core::decode<core::Progress>(row.bytes(0)); },
                    "SELECT progress FROM routes WHERE route = ? AND progress IS NOT NULL");
  }

  std::optional<core::Row> row(Position position) override {
    return first_of(live_row_of, "SELECT * FROM aside WHERE route = ? AND position = ?", position);
  }

  std::vector<DueRow> rows_by_due(core::Tempo tempo, std::size_t limit) override {
    return select(
        [](const Query& row) {
          return DueRow{row.number(0), row.time(1)};
        },
        0,
        "SELECT position, due FROM aside INDEXED BY aside_by_due "
        "WHERE route = ? AND lane IS NULL AND tempo = ? ORDER BY due, position LIMIT ?",
        tempo, limit);
  }

  std::vector<core::Row> lane_rows(const std::string& lane, Position from,
                                   std::size_t limit) override {
    return select(live_row_of, data_column,
                  "SELECT * FROM aside INDEXED BY aside_by_lane "
                  "WHERE route = ? AND lane = ? AND position >= ? ORDER BY position LIMIT ?",
                  lane, from, limit);
  }

  std::vector<core::Row> rows_from(Position from, std::size_t limit) override {
    return select(live_row_of, data_column,
                  "SELECT * FROM aside WHERE route = ? AND position >= ? ORDER BY position LIMIT ?",
                  from, limit);
  }

  RowCounts count_rows_from(Position from) override {
    return select(
               [](const Query& row) {
                 return RowCounts{row.number(0), row.number(1)};
               },
               0, "SELECT count(*), count(history) FROM aside WHERE route = ? AND position >= ?",
               from)
        .at(0);
  }

  std::vector<LaneGate> gates_by_due(core::Tempo tempo, std::size_t limit) override {
    return select(gate_of, 0,
                  "SELECT lane, due, tempo FROM gates WHERE route = ? AND tempo = ? "
                  "ORDER BY due LIMIT ?",
                  tempo, limit);
  }

  std::vector<LaneGate> gates_of(std::span<const std::string> lanes) override {
    return state_.database.read([&](Connection& db) {
      std::vector<LaneGate> gates;
      for (const auto& lane : lanes) {
        auto row = db.query("SELECT lane, due, tempo FROM gates WHERE route = ? AND lane = ?",
                            route_, lane);
        if (row.next()) gates.push_back(gate_of(row));
      }
      return gates;
    });
  }

  std::vector<core::DeadRow> dead_from(Position from, std::size_t limit) override {
    return select(dead_row_of, data_column,
                  "SELECT * FROM dead WHERE route = ? AND position >= ? ORDER BY position LIMIT ?",
                  from, limit);
  }

  std::vector<Parcel> outbox() override {
    return select(parcel_of, 3,
                  "SELECT sequence, stamp, stream, events FROM outbox WHERE route = ? "
                  "ORDER BY sequence LIMIT 1000");
  }

  void clear_outbox_through(std::uint64_t sequence) override {
    state_.database.write([&](Connection& db) {
      db.run("DELETE FROM outbox WHERE route = ? AND sequence <= ?", route_, sequence);
    });
  }

  std::uint64_t post(const std::string& body) override {
    std::uint64_t id = 0;
    state_.database.write([&](Connection& db) {
      id = db.number("INSERT INTO inbox VALUES (NULL, ?, ?, NULL) RETURNING id", route_, body);
      // Replies whose senders were killed before they read them.
      db.run("DELETE FROM inbox WHERE id < ? - 1000 AND reply IS NOT NULL", id);
    });
    return id;
  }

  std::optional<Letter> next_letter() override {
    return first_of(
        [](const Query& row) {
          return Letter{row.number(0), row.text(1)};
        },
        "SELECT id, body FROM inbox WHERE route = ? AND reply IS NULL ORDER BY id LIMIT 1");
  }

  std::optional<std::string> reply_to(std::uint64_t id) override {
    return first_of([](const Query& row) { return row.text(0); },
                    "SELECT reply FROM inbox WHERE route = ? AND id = ? AND reply IS NOT NULL", id);
  }

  void withdraw(std::uint64_t id) override {
    state_.database.write([&](Connection& db) { db.run("DELETE FROM inbox WHERE id = ?", id); });
  }

 private:
  /// The route's name is each query's first parameter.
  template <class Convert, class... Values>
  std::vector<std::invoke_result_t<Convert, const Query&>> select(Convert convert, int sized_column,
                                                                  const char* sql,
                                                                  const Values&... values) {
    return state_.database.read([&](Connection& db) {
      return page_of(db.query(sql, route_, values...), convert, sized_column);
    });
  }

  template <class Convert, class... Values>
  std::optional<std::invoke_result_t<Convert, const Query&>> first_of(Convert convert,
                                                                      const char* sql,
                                                                      const Values&... values) {
    auto found = select(convert, 0, sql, values...);
    return found.empty() ? std::nullopt : std::optional{std::move(found.front())};
  }

  StateFile& state_;
  std::string route_;
};

}  // namespace

std::unique_ptr<RouteStore> open_route(StateFile& state, const std::string& name) {
  return std::make_unique<SqliteRoute>(state, name);
}

}  // namespace spillway::store::sqlite
