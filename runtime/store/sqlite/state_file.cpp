#include "store/sqlite/state_file.hpp"

#include <xxhash.h>

namespace spillway::store::sqlite {
namespace {

constexpr Layout state_layout{R"(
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

}  // namespace

StateFile::StateFile(const std::filesystem::path& folder, const Patience& store_patience)
    : database{folder / "state.db", state_layout, store_patience},
      patience{store_patience},
      lock_path_{folder / "owners.lock"} {}

Hold StateFile::try_lock_route(const std::string& route) {
  const auto byte = static_cast<std::int64_t>(XXH3_64bits(route.data(), route.size()) >> 2U);
  const std::lock_guard lock{mutex_};
  if (!locks_) locks_.emplace(lock_path_);
  if (held_.contains(route) || !locks_->try_lock(byte)) return nullptr;
  held_.insert(route);
  return {this, [route, byte](StateFile* file) {
            const std::lock_guard releasing{file->mutex_};
            file->locks_->unlock(byte);
            file->held_.erase(route);
          }};
}

void insert_notices(Connection& db, std::span<const Notice> notices) {
  if (notices.empty()) return;
  for (const Notice& notice : notices) {
    db.run("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?)", notice.time, notice.kind, notice.route,
           notice.message);
  }
  db.run("DELETE FROM notices WHERE id <= last_insert_rowid() - 1000");
}

}  // namespace spillway::store::sqlite
