#pragma once

#include <array>

#include "store/postgres/pool.hpp"
#include "store/store.hpp"

// How the tables of a data folder and of a server correspond.
namespace spillway::store::postgres {

struct Table {
  std::string_view in_folder;
  const char* in_server;
  const char* columns;
  std::string_view types;  ///< A letter for each column: integer, bytes or text.
  const char* order = "1";
};

inline constexpr std::array state_tables{
    Table{"routes", "routes", "route, epoch, progress", "tib"},
    Table{"aside", "aside", "route, position, key, published, history, lane, due, tempo, data",
          "tibibbiib", "1, 2"},
    Table{"gates", "gates", "route, lane, due, tempo", "tbii"},
    Table{"dead", "dead", "route, position, key, published, history, reason, died, error, data",
          "tibibiibb", "1, 2"},
    Table{"outbox", "outbox", "sequence, route, stamp, stream, events", "itibb"},
    Table{"inbox", "inbox", "id, route, body, reply", "itbb"},
    Table{"notices", "notices", "id, time, kind, route, message", "iibbb"},
    Table{"documents", "documents", "name, expires, body", "bib"}};

inline constexpr Table chunks_table{"chunks", "chunks",
                                    "last, stamp, count, time, bytes_through, events", "iiiiib"};

inline constexpr std::array stream_tables{
    Table{"totals", "streams", "trimmed_last, trimmed_bytes, unreadable, delayed", "iiii"},
    chunks_table,
    Table{"ids", "ids", "id", "b"},
    Table{"delayed", "delayed", "due, events", "ib", "due, {}"},
    Table{"bookmarks", "bookmarks", "source, value", "bb"},
    Table{"unreadable", "unreadable", "number, time, error, data", "iibb"}};

/// Numbers that must never be given twice, even if their rows are gone.
inline constexpr std::array counters{std::pair{"outbox", "spillway.outbox_sequence_seq"},
                                     std::pair{"inbox", "spillway.inbox_id_seq"}};

/// One transaction on the server.
struct Server {
  Connection& connection;
  const Wait& wait;

  Result run(const std::string& sql, const sql::Values& values = {}) {
    return connection.run(sql, values, wait);
  }
};

/// The sources of a followed file's bookmark: in a data folder, and on this host.
inline std::optional<std::array<std::string, 2>> follow_sources(Topology topology,
                                                                const std::string& stream) {
  const auto spec = topology.streams.find(stream);
  if (spec == topology.streams.end() || spec->second.follow.empty()) return std::nullopt;
  auto on_this_host = follow_source(topology, stream);
  topology.database.clear();
  return std::array{follow_source(topology, stream), std::move(on_this_host)};
}

}  // namespace spillway::store::postgres
