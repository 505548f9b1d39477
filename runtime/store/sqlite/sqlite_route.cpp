#include "store/sqlite/sqlite_route.hpp"

#include <fmt/format.h>

#include "store/sql/sql_route.hpp"

namespace spillway::store::sqlite {
namespace {

void write_rows(Connection& db, const std::string& route, const core::Changes& changes) {
  for (const auto position : changes.erase_dead) {
    db.run("DELETE FROM dead WHERE route = ? AND position = ?", route, position);
  }
  for (const core::Row& row : changes.put) {
    db.run("REPLACE INTO aside VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", route, row.position, row.key,
           row.published, sql::history_bytes(row), row.lane, row.due, row.tempo(), row.data);
  }
  for (const auto position : changes.erase) {
    db.run("DELETE FROM aside WHERE route = ? AND position = ?", route, position);
  }
  for (const auto& [row, reason, died, error] : changes.put_dead) {
    db.run("REPLACE INTO dead VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", route, row.position, row.key,
           row.published, sql::history_bytes(row), reason, died, error, row.data);
  }
  for (const auto& [lane, gate] : changes.gates) {
    if (gate) {
      db.run("REPLACE INTO gates VALUES (?, ?, ?, ?)", route, lane, gate->due, gate->tempo);
    } else {
      db.run("DELETE FROM gates WHERE route = ? AND lane = ?", route, lane);
    }
  }
}

void relane(Connection& db, const std::string& route, core::Laning laning) {
  db.run(
      "UPDATE aside SET lane = CASE WHEN ?2 THEN x'' WHEN ?3 THEN nullif(key, x'') END "
      "WHERE route = ?1",
      route, laning == core::Laning::single, laning == core::Laning::ordered_keys);
  db.run("DELETE FROM gates WHERE route = ?", route);
  db.run(
      "INSERT INTO gates SELECT route, lane, 0, max(tempo) FROM aside "
      "WHERE route = ? AND lane IS NOT NULL GROUP BY lane",
      route);
}

class SqliteOwnership final : public Ownership {
 public:
  SqliteOwnership(StateFile& state, std::string route, Hold lock)
      : state_{state}, route_{std::move(route)}, lock_{std::move(lock)} {
    const auto take_over = [&](Connection& db) {
      epoch_ = db.number(
          "INSERT INTO routes VALUES (?, 1, NULL) ON CONFLICT DO UPDATE SET epoch = epoch + 1 "
          "RETURNING epoch",
          route_);
    };
    state_.database.write(take_over, state_.patience.deadline(), false);
  }

  void commit(const Commit& commit) override {
    const auto progress = core::encode(*commit.progress);
    write(commit.changes.needs_sync, [&](Connection& db) {
      db.run("UPDATE routes SET progress = ? WHERE route = ?", progress, route_);
      write_rows(db, route_, commit.changes);
      if (commit.discard_from) {
        db.run("DELETE FROM aside WHERE route = ? AND position >= ?", route_, commit.discard_from);
      }
      if (commit.hurry) {
        db.run("UPDATE aside SET due = 0 WHERE route = ? AND due > 0", route_);
        db.run("UPDATE gates SET due = 0 WHERE route = ? AND due > 0", route_);
      }
      if (commit.relane) relane(db, route_, commit.progress->laning);
      for (const Parcel& parcel : commit.parcels) {
        db.run("INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?)", route_, parcel.stamp, parcel.stream,
               parcel.packed);
      }
      for (const Letter& reply : commit.replies) {
        db.run("UPDATE inbox SET reply = ? WHERE id = ?", reply.body, reply.id);
      }
      insert_notices(db, commit.changes.notices);
    });
  }

  void rename(const std::string& name) override {
    write(true, [&](Connection& db) {
      for (const char* sql : {"UPDATE OR REPLACE routes SET route = ? WHERE route = ?",
                              "UPDATE aside SET route = ? WHERE route = ?",
                              "UPDATE gates SET route = ? WHERE route = ?",
                              "UPDATE dead SET route = ? WHERE route = ?",
                              "UPDATE outbox SET route = ? WHERE route = ?"}) {
        db.run(sql, name, route_);
      }
    });
  }

  void forget() override {
    write(true, [&](Connection& db) {
      for (const char* sql :
           {"DELETE FROM routes WHERE route = ?", "DELETE FROM aside WHERE route = ?",
            "DELETE FROM gates WHERE route = ?", "DELETE FROM dead WHERE route = ?",
            "DELETE FROM inbox WHERE route = ?"}) {
        db.run(sql, route_);
      }
      db.run("PRAGMA incremental_vacuum");
    });
  }

 private:
  void write(bool sync, const Database::Work& work) {
    bool is_owner = false;
    const auto as_owner = [&](Connection& db) {
      is_owner = db.number("SELECT epoch FROM routes WHERE route = ?", route_) == epoch_;
      if (is_owner) work(db);
    };
    state_.database.write(as_owner, state_.patience.deadline(), sync);
    if (!is_owner) throw OwnershipLost{fmt::format("route {} has a newer owner", route_)};
  }

  StateFile& state_;
  std::string route_;
  Hold lock_;
  std::uint64_t epoch_ = 0;
};

class SqliteRoute final : public sql::SqlRoute {
 public:
  SqliteRoute(StateFile& state, std::string route)
      : SqlRoute{state.database, std::move(route)}, state_{state} {}

  std::unique_ptr<Ownership> try_own() override {
    Hold lock = state_.try_lock_route(name());
    return lock ? std::make_unique<SqliteOwnership>(state_, name(), std::move(lock)) : nullptr;
  }

  std::vector<LaneGate> gates_of(std::span<const std::string> lanes) override {
    return state_.database.read([&](Connection& db) {
      std::vector<LaneGate> gates;
      for (const auto& lane : lanes) {
        auto row = db.query("SELECT lane, due, tempo FROM gates WHERE route = ? AND lane = ?",
                            name(), lane);
        if (row.next()) gates.push_back(gate_of(row));
      }
      return gates;
    });
  }

 private:
  StateFile& state_;
};

}  // namespace

std::unique_ptr<RouteStore> open_route(StateFile& state, const std::string& name) {
  return std::make_unique<SqliteRoute>(state, name);
}

}  // namespace spillway::store::sqlite
