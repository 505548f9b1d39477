#include <fmt/format.h>

#include <deque>

#include "store/postgres/transfer_tables.hpp"
#include "store/sqlite/backup.hpp"
#include "store/sqlite/chunk_table.hpp"
#include "store/sqlite/database.hpp"
#include "system/host.hpp"
#include "topology/resolve.hpp"

namespace spillway::store {
namespace postgres {
namespace {

/// Sends rows many at a time, as an array for each column.
class Loader {
 public:
  Loader(Server& server, const Table& table, const std::optional<std::string>& stream)
      : server_{server}, types_{table.types}, stream_{stream} {
    std::vector<std::string> arrays, names, values;
    for (std::size_t i = 1; i <= types_.size(); ++i) {
      arrays.push_back(fmt::format("${}", i));
      names.push_back(fmt::format("c{}", i));
      values.push_back(types_[i - 1] == 't' ? fmt::format("convert_from(c{}, 'UTF8')", i)
                                            : names.back());
    }
    if (stream) values.push_back(fmt::format("${}", types_.size() + 1));
    sql_ = fmt::format("INSERT INTO spillway.{} ({}{}) SELECT {} FROM unnest({}) given ({})",
                       table.in_server, table.columns, stream ? ", stream" : "",
                       fmt::join(values, ", "), fmt::join(arrays, ", "), fmt::join(names, ", "));
  }

  /// `last`, if given, stands for the last column.
  void add(const sql::Row& row, const std::optional<std::string>& last) {
    for (int i = 0; i < std::ssize(types_); ++i) {
      if (types_[i] == 'i') {
        integers_[i].push_back(row.is_null(i) ? sql::Value::null_integer
                                              : static_cast<std::int64_t>(row.number(i)));
      } else if (last && i + 1 == std::ssize(types_)) {
        texts_[i].push_back(kept_.emplace_back(*last));
      } else {
        texts_[i].push_back(row.is_null(i) ? std::string_view{} : kept_.emplace_back(row.bytes(i)));
      }
      size_ += types_[i] == 'i' ? 8 : texts_[i].back().size();
    }
    if (size_ > sql::Database::page_bytes) flush();
  }

  void flush() {
    sql::Values values;
    for (int i = 0; i < std::ssize(types_); ++i) {
      values.push_back(types_[i] == 'i' ? sql::Value{integers_[i]} : sql::Value{texts_[i]});
    }
    if (stream_) values.emplace_back(*stream_);
    server_.run(sql_, values);
    integers_.clear();
    texts_.clear();
    kept_.clear();
    size_ = 0;
  }

 private:
  Server& server_;
  std::string_view types_;
  std::optional<std::string> stream_;
  std::string sql_;
  std::map<int, sql::Value::Integers> integers_;
  std::map<int, sql::Value::Texts> texts_;
  std::deque<std::string> kept_;
  std::size_t size_ = 0;
};

void load(Server& server, sqlite::Connection& file, const Table& table,
          const std::optional<std::string>& stream, sqlite::ChunkTable* chunks = nullptr) {
  Loader loader{server, table, stream};
  const auto sql = fmt::format("SELECT {} FROM {} ORDER BY {}", table.columns, table.in_folder,
                               fmt::format(fmt::runtime(table.order), "rowid"));
  for (auto row = file.query_once(sql); row.next();) {
    std::optional<std::string> events;
    if (chunks != nullptr) chunks->read_events(sql::chunk_of(row), events.emplace());
    loader.add(row, events);
  }
  loader.flush();
}

void load_stream(Server& server, sqlite::Connection& file, const sqlite::Segments& segments,
                 const Topology& topology, const std::string& stream) {
  sqlite::ChunkTable chunks{file, segments};
  for (const Table& table : stream_tables) {
    load(server, file, table, stream,
         table.in_folder == chunks_table.in_folder ? &chunks : nullptr);
  }
  server.run(
      "UPDATE spillway.streams s SET (last, bytes, time) = (SELECT coalesce(max(last), "
      "s.trimmed_last), coalesce(max(bytes_through), s.trimmed_bytes), coalesce(max(time), 0) "
      "FROM spillway.chunks WHERE stream = $1) WHERE stream = $1",
      {stream});
  if (const auto sources = follow_sources(topology, stream)) {
    server.run(
        "INSERT INTO spillway.bookmarks SELECT stream, $3, value FROM spillway.bookmarks WHERE "
        "stream = $1 AND source = $2 ON CONFLICT (stream, source) DO UPDATE SET value = "
        "excluded.value",
        {stream, (*sources)[0], (*sources)[1]});
  }
}

void load_state(Server& server, sqlite::Connection& file) {
  for (const Table& table : state_tables) load(server, file, table, std::nullopt);
  for (const auto& [table, sequence] : counters) {
    server.run(
        "SELECT setval($1::text::regclass, $2)",
        {sequence,
         1 + file.number("SELECT seq FROM sqlite_sequence WHERE name = CAST(? AS TEXT)", table)});
  }
  // The folder's runtime has no lease here that could end.
  for (auto row = file.query("SELECT route, progress FROM routes WHERE progress IS NOT NULL");
       row.next();) {
    auto progress = core::decode<core::Progress>(row.bytes(1));
    progress.seats.clear();
    server.run("UPDATE spillway.routes SET progress = $1 WHERE route = $2",
               {core::encode(progress), row.bytes(0)});
  }
}

void load_folder(Server& server, sqlite::Snapshot& snapshot, const Topology& topology) {
  for (auto& [path, file] : snapshot.databases) {
    const auto version = file.number("PRAGMA user_version");
    check_format(path, version);
    if (version == 0) continue;
    path.parent_path().filename() == "streams"
        ? load_stream(server, file, snapshot.segments.at(path), topology, path.stem())
        : load_state(server, file);
  }
  server.run(
      "SELECT setval('spillway.notices_id_seq', (SELECT max(id) FROM spillway.notices)), "
      "setval('spillway.unreadable_number_seq', (SELECT max(number) FROM spillway.unreadable))");
}

}  // namespace
}  // namespace postgres

// The mark holds a number while the move is in doubt. Then neither store opens, and running this
// again settles it.
void import_data(const Topology& topology, const Patience& patience) {
  using namespace postgres;
  const auto folder = topology::data_folder(topology);
  const auto mark = folder / sqlite::moved_mark;
  if (exists(mark) && is_empty(mark)) throw Error{folder.string() + " was moved already"};
  if (!exists(folder)) throw Error{folder.string() + " holds no data yet"};
  const system::LockFile runtime{folder / "runtime.lock"};
  if (!runtime.try_lock()) throw Error{"a runtime is using " + folder.string() + "; stop it first"};
  sqlite::Snapshot snapshot{folder, patience};
  const auto number =
      exists(mark) ? system::read_file(mark, 32) : std::to_string(system::random_id());

  Pool pool{Address{topology.database}, 1, {patience.wait, [&] {
                                              return patience.stop.stop_requested();
                                            }}};
  pool.alone([&](Connection& connection, const Wait& wait) {
    Server server{connection, wait};
    connection.script(
        "BEGIN; SELECT spillway.begin_write(); LOCK spillway.fleet, spillway.streams, "
        "spillway.routes IN EXCLUSIVE MODE",
        wait);
    if (server.run("SELECT import::text = $1 FROM spillway.fleet", {number}).scalar() != 0) return;
    if (server.run("SELECT 1 FROM spillway.streams UNION SELECT 1 FROM spillway.routes").next()) {
      remove(mark);
      throw Error{pool.address().name + " holds Spillway's data already; nothing was moved"};
    }
    connection.script("DELETE FROM spillway.notices; DELETE FROM spillway.documents", wait);
    load_folder(server, snapshot, topology);
    server.run("UPDATE spillway.fleet SET import = $1::text::bigint", {number});
    system::write_file(mark, number);
    server.run("COMMIT");
  });
  system::write_file(mark, {});
}

}  // namespace spillway::store
