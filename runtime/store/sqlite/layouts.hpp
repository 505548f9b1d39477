#pragma once

// The tables of a data folder; docs/storage.md describes them.
namespace spillway::store::sqlite {

struct Layout {
  const char* schema;
  int page_size;
};

inline constexpr Layout stream_layout{R"(
  CREATE TABLE chunks (last INTEGER PRIMARY KEY, count INTEGER NOT NULL, time INTEGER NOT NULL,
    stamp INTEGER NOT NULL, bytes_through INTEGER NOT NULL, events BLOB NOT NULL);
  CREATE TABLE extents (last INTEGER PRIMARY KEY, segment INTEGER NOT NULL, start INTEGER NOT NULL,
    size INTEGER NOT NULL, checksum INTEGER NOT NULL);
  CREATE TABLE totals (trimmed_last INTEGER, trimmed_bytes INTEGER, unreadable INTEGER,
    delayed INTEGER);
  INSERT INTO totals VALUES (0, 0, 0, 0);
  CREATE TABLE ids (id BLOB PRIMARY KEY) WITHOUT ROWID;
  CREATE TABLE delayed (due INTEGER NOT NULL, events BLOB NOT NULL);
  CREATE INDEX delayed_by_due ON delayed (due);
  CREATE TABLE bookmarks (source BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
  CREATE TABLE unreadable (number INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL,
    error BLOB NOT NULL, data BLOB NOT NULL))",
                                      8192};

inline constexpr Layout state_layout{R"(
  CREATE TABLE routes (route BLOB NOT NULL UNIQUE, epoch INTEGER NOT NULL, progress BLOB);
  CREATE TABLE aside (route BLOB NOT NULL, position INTEGER NOT NULL, key BLOB NOT NULL,
    published INTEGER NOT NULL, history BLOB, lane BLOB, due INTEGER NOT NULL,
    tempo INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (route, position));
  CREATE INDEX aside_by_due ON aside (route, tempo, due, position) WHERE lane IS NULL;
  CREATE INDEX aside_by_lane ON aside (route, lane, position) WHERE lane IS NOT NULL;
  CREATE TABLE gates (route BLOB, lane BLOB, due INTEGER NOT NULL, tempo INTEGER NOT NULL,
    PRIMARY KEY (route, lane)) WITHOUT ROWID;
  CREATE INDEX gates_by_due ON gates (route, tempo, due);
  CREATE TABLE dead (route BLOB NOT NULL, position INTEGER NOT NULL, key BLOB NOT NULL,
    published INTEGER NOT NULL, history BLOB, reason INTEGER NOT NULL, died INTEGER NOT NULL,
    error BLOB NOT NULL, data BLOB NOT NULL, UNIQUE (route, position));
  CREATE TABLE outbox (sequence INTEGER PRIMARY KEY AUTOINCREMENT, route BLOB NOT NULL,
    stamp INTEGER NOT NULL, stream BLOB NOT NULL, events BLOB NOT NULL);
  CREATE INDEX outbox_by_route ON outbox (route);
  CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, route BLOB NOT NULL,
    body BLOB NOT NULL, reply BLOB);
  CREATE TABLE notices (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind BLOB NOT NULL,
    route BLOB NOT NULL, message BLOB NOT NULL);
  CREATE TABLE documents (name BLOB NOT NULL UNIQUE, expires INTEGER, body BLOB NOT NULL);
  CREATE INDEX documents_by_expiry ON documents (expires) WHERE expires IS NOT NULL)",
                                     4096};

}  // namespace spillway::store::sqlite
