#include "store/postgres/export.hpp"

#include <fmt/format.h>

#include "store/postgres/postgres_stream.hpp"
#include "store/postgres/transfer_tables.hpp"
#include "store/sqlite/backup.hpp"
#include "store/sqlite/database.hpp"
#include "store/sqlite/sqlite_store.hpp"

namespace spillway::store::postgres {
namespace {

void unload(Server& server, sqlite::Connection& file, const Table& table,
            const std::optional<std::string>& stream) {
  server.run(fmt::format("DECLARE rows CURSOR FOR SELECT {} FROM spillway.{} {} ORDER BY {}",
                         table.columns, table.in_server, stream ? "WHERE stream = $1" : "",
                         fmt::format(fmt::runtime(table.order), "number")),
             stream ? sql::Values{*stream} : sql::Values{});
  file.script(fmt::format("DELETE FROM {}", table.in_folder));
  const auto sql = fmt::format("INSERT INTO {} ({}) VALUES ({})", table.in_folder, table.columns,
                               fmt::join(std::string(table.types.size(), '?'), ", "));
  auto insert = file.query_once(sql);
  for (auto rows = server.run("FETCH 32 rows"); rows.size() > 0;
       rows = server.run("FETCH 32 rows")) {
    for (; rows.next(); insert.reset()) {
      for (int i = 0; i < std::ssize(table.types); ++i) insert.bind(i + 1, rows.value(i));
      insert.next();
    }
  }
  server.run("CLOSE rows");
}

void unload_incoming(Server& server, const std::filesystem::path& folder, const TakeIn& take_in) {
  const auto copy = sqlite::open(Topology{.data = folder}, {});
  for (auto names = server.run("SELECT DISTINCT stream FROM spillway.incoming"); names.next();) {
    server.run(
        "DECLARE rows CURSOR FOR SELECT number, key, id, due, data FROM spillway.incoming "
        "WHERE stream = $1 ORDER BY number",
        {names.bytes(0)});
    for (auto rows = server.run("FETCH 100 rows"); rows.size() > 0;
         rows = server.run("FETCH 100 rows")) {
      std::vector<Incoming> page;
      while (rows.next()) page.push_back(incoming_of(rows));
      take_in(names.text(0), copy->stream(names.text(0)), page);
    }
    server.run("CLOSE rows");
  }
}

}  // namespace

void export_data(Pool& pool, const Topology& topology, const std::filesystem::path& folder,
                 const TakeIn& take_in) {
  const Patience patience;
  const auto copy = [&](Server server, const std::filesystem::path& draft) {
    server.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    sqlite::Database{draft, "state.db", sqlite::state_layout, patience}.write([&](auto& file) {
      for (const Table& table : state_tables) unload(server, file, table, std::nullopt);
      file.script("DELETE FROM sqlite_sequence");
      for (const auto& [table, sequence] : counters) {
        file.run("INSERT INTO sqlite_sequence VALUES (CAST(? AS TEXT), ?)", table,
                 server.run(fmt::format("SELECT last_value FROM {}", sequence)).scalar());
      }
    });
    for (auto names = server.run("SELECT stream FROM spillway.streams"); names.next();) {
      const std::string stream = names.text(0);
      sqlite::Database database{draft, "streams/" + stream + ".db", sqlite::stream_layout,
                                patience};
      database.write([&](sqlite::Connection& file) {
        for (const Table& table : stream_tables) unload(server, file, table, stream);
        if (const auto sources = follow_sources(topology, stream)) {
          file.run("REPLACE INTO bookmarks SELECT ?, value FROM bookmarks WHERE source = ?",
                   (*sources)[0], (*sources)[1]);
        }
      });
    }
    unload_incoming(server, draft, take_in);
  };
  sqlite::make_data_folder(folder, [&](const std::filesystem::path& draft) {
    pool.alone([&](Connection& connection, const Wait& wait) { copy({connection, wait}, draft); });
  });
}

}  // namespace spillway::store::postgres
