#pragma once

#include "store/route_store.hpp"
#include "store/sql/sql.hpp"

namespace spillway::store::sql {

/// All of a route's store but its ownership.
class SqlRoute : public RouteStore {
 public:
  SqlRoute(Database& database, std::string route) : database_{database}, route_{std::move(route)} {}

  std::optional<core::Progress> progress() override;
  std::optional<core::Row> row(Position position) override;
  std::vector<DueRow> rows_by_due(core::Tempo tempo, std::size_t limit) override;
  std::vector<core::Row> lane_rows(const std::string& lane, Position from,
                                   std::size_t limit) override;
  std::vector<core::Row> rows_from(Position from, std::size_t limit) override;
  RowCounts count_rows_from(Position from) override;
  std::vector<LaneGate> gates_by_due(core::Tempo tempo, std::size_t limit) override;
  std::vector<core::DeadRow> dead_from(Position from, std::size_t limit) override;
  std::vector<Parcel> outbox() override;
  void clear_outbox_through(std::uint64_t sequence) override;
  std::uint64_t post(const std::string& body) override;
  std::optional<Letter> next_letter() override;
  std::optional<std::string> reply_to(std::uint64_t id) override;
  void withdraw(std::uint64_t id) override;

 protected:
  [[nodiscard]] const std::string& name() const { return route_; }
  /// Of the columns lane, due and tempo.
  static LaneGate gate_of(const Row& row);

 private:
  Database& database_;
  std::string route_;
};

inline std::optional<std::string> history_bytes(const core::Row& row) {
  return row.history ? std::optional{core::encode(*row.history)} : std::nullopt;
}

}  // namespace spillway::store::sql
