#include "store/sqlite/sqlite_stream.hpp"

#include <algorithm>

#include "store/sql/chunks.hpp"
#include "store/sqlite/database.hpp"
#include "system/host.hpp"

namespace spillway::store::sqlite {
namespace {

using sql::bytes_per_step;

struct Tail {
  Offset last = 0;
  std::uint64_t bytes = 0;  ///< Of all that was ever appended.
  Time time;
};

Tail tail_of(Connection& db) {
  auto newest = db.query("SELECT last, bytes_through, time FROM chunks ORDER BY last DESC LIMIT 1");
  if (newest.next()) return {newest.number(0), newest.number(1), newest.time(2)};
  auto trimmed = db.query("SELECT trimmed_last, trimmed_bytes FROM totals");
  return trimmed.next() ? Tail{trimmed.number(0), trimmed.number(1), {}} : Tail{};
}

Bounds bounds_of(Connection& db) {
  return {db.number("SELECT trimmed_last FROM totals") + 1, tail_of(db).last};
}

Appended add_chunks(Connection& db, std::string_view packed) {
  Tail tail = tail_of(db);
  const Offset first = tail.last + 1;
  const Time time = std::max(tail.time, system::wall_now());
  const auto stored = sql::in_chunks(packed, [&](std::string_view events, std::uint64_t count) {
    tail.last += count;
    tail.bytes += events.size();
    db.run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", tail.last, count, time,
           system::random_id(), tail.bytes, events);
  });
  return {.first = first, .stored = stored};
}

Appended add_delayed(Connection& db, std::string_view packed, Time due) {
  const auto stored = sql::in_chunks(packed, [&](std::string_view events, std::uint64_t /*count*/) {
    db.run("INSERT INTO delayed VALUES (?, ?)", due, events);
  });
  db.run("UPDATE totals SET delayed = delayed + ?", stored);
  return {.stored = stored};
}

std::string bookmark_of(Connection& db, const std::string& source) {
  auto row = db.query("SELECT value FROM bookmarks WHERE source = ?", source);
  return row.next() ? row.text(0) : "";
}

Appended append_to(Connection& db, const Append& append) {
  if (const auto& bookmark = append.bookmark) {
    if (bookmark_of(db, bookmark->source) != bookmark->expected) return {.conflict = true};
    db.run("REPLACE INTO bookmarks VALUES (?, ?)", bookmark->source, bookmark->next);
  }
  for (const Unreadable& line : append.unreadable) {
    db.run("INSERT INTO unreadable VALUES (NULL, ?, ?, ?)", line.time, line.error, line.data);
  }
  if (!append.unreadable.empty()) {
    db.run("UPDATE totals SET unreadable = unreadable + ?", append.unreadable.size());
  }
  std::string kept;
  auto packed = append.packed;
  auto duplicates = sql::drop_duplicates(packed, kept, [&](std::string_view id) {
    return db.run("INSERT OR IGNORE INTO ids VALUES (?)", id) == 1;
  });
  Appended appended = append.due ? add_delayed(db, packed, *append.due) : add_chunks(db, packed);
  // The originals may be in the log of a process that was killed before it synced. Only a commit
  // that changes a page syncs.
  if (appended.stored == 0 && !duplicates.empty()) {
    for (const int step : {1, -1}) db.run("UPDATE totals SET delayed = delayed + ?", step);
  }
  appended.duplicates = duplicates.size();
  appended.left_out = std::move(duplicates);
  return appended;
}

/// Deletes the oldest chunk, or its events before `offset`. Returns their bytes.
std::size_t trim_oldest(Connection& db, Offset offset) {
  Offset last = 0;
  Offset next = 0;
  std::string events;
  {
    auto oldest = db.query("SELECT last, count, events FROM chunks ORDER BY last LIMIT 1");
    if (!oldest.next()) return 0;
    last = oldest.number(0);
    next = last + 1 - oldest.number(1);
    if (next >= offset) return 0;
    events = oldest.bytes(2);
  }
  std::string_view rest = events;
  for (; next < offset && !rest.empty(); ++next) {
    const auto id = core::take_event(rest).id;
    if (!id.empty()) db.run("DELETE FROM ids WHERE id = ?", id);
  }
  if (rest.empty()) {
    db.run("DELETE FROM chunks WHERE last = ?", last);
  } else {
    db.run("UPDATE chunks SET count = ?, events = ? WHERE last = ?", last + 1 - next, rest, last);
  }
  const auto bytes = events.size() - rest.size();
  db.run("UPDATE totals SET trimmed_last = ?, trimmed_bytes = trimmed_bytes + ?", next - 1, bytes);
  return bytes;
}

class SqliteStream final : public StreamLog {
 public:
  SqliteStream(Store& store, const std::filesystem::path& folder, std::string name)
      : store_{store},
        name_{std::move(name)},
        database_{folder, "streams/" + name_ + ".db", stream_layout, store.patience()} {}

  Appended append(const Append& append, const system::Deadline& deadline) override {
    Appended appended;
    database_.write([&](Connection& db) { appended = append_to(db, append); }, deadline);
    if (appended.stored > 0) store_.ring(append.due ? delay_topic(name_) : stream_topic(name_));
    return appended;
  }

  std::uint64_t release_delayed(Time now) override {
    std::uint64_t released = 0;
    database_.write([&](Connection& db) {
      std::string packed;
      while (packed.size() < bytes_per_step) {
        auto due = db.query(
            "DELETE FROM delayed WHERE rowid = (SELECT rowid FROM delayed WHERE due <= ? "
            "ORDER BY due, rowid LIMIT 1) RETURNING events",
            now);
        if (!due.next()) break;
        packed += due.bytes(0);
      }
      released = add_chunks(db, packed).stored;
      db.run("UPDATE totals SET delayed = delayed - ?", released);
    });
    if (released > 0) store_.ring(stream_topic(name_));
    return released;
  }

  std::string bookmark(const std::string& source) override {
    return database_.read([&](Connection& db) { return bookmark_of(db, source); });
  }

  Bounds bounds() override { return database_.read(bounds_of); }

  StreamSummary summary() override {
    return database_.read([](Connection& db) {
      auto totals = db.query(
          "SELECT trimmed_bytes, unreadable, delayed, (SELECT min(due) FROM delayed) FROM totals");
      totals.next();
      return StreamSummary{bounds_of(db), tail_of(db).bytes - totals.number(0), totals.number(1),
                           totals.number(2),
                           totals.is_null(3) ? std::nullopt : std::optional{totals.time(3)}};
    });
  }

  Chunks read(Offset from, std::size_t events, std::size_t bytes) override {
    return database_.read([&](Connection& db) {
      Chunks found{.bounds = bounds_of(db)};
      std::size_t size = 0;
      auto heads = db.query(
          "SELECT last, stamp, count, time, length(events) FROM chunks WHERE last >= ? ORDER BY "
          "last",
          from);
      while (size < bytes && heads.next()) {
        const Chunk& chunk = found.chunks.emplace_back(sql::chunk_of(heads));
        size += heads.number(4);
        if (chunk.landmark.last + 1 - std::max(from, found.bounds.first) >= events) break;
      }
      found.packed.reserve(size);
      auto bodies = db.query("SELECT events FROM chunks WHERE last >= ? ORDER BY last", from);
      for (const Chunk& chunk : found.chunks) {
        std::string_view rest = bodies.next() ? bodies.bytes(0) : "";
        found.packed += rest;
        for (auto left = chunk.count; left > 0; --left) core::take_event(rest);
        if (!rest.empty()) throw core::DamagedRecord{};
      }
      return found;
    });
  }

  std::optional<Chunk> chunk_at(Offset offset) override {
    return database_.first(
        "SELECT last, stamp, count, time FROM chunks WHERE last >= $1 ORDER BY last LIMIT 1",
        {offset}, sql::chunk_of);
  }

  Offset first_within(std::uint64_t bytes) override {
    return database_.read([&](Connection& db) {
      const Tail tail = tail_of(db);
      auto oldest = db.query(
          "SELECT last, count, bytes_through, events FROM chunks WHERE bytes_through + ? >= ? "
          "ORDER BY last LIMIT 1",
          bytes, tail.bytes);
      if (!oldest.next()) return tail.last + 1;
      const Offset first =
          sql::first_fitting(oldest.bytes(3), oldest.number(0) + 1 - oldest.number(1),
                             bytes - (tail.bytes - oldest.number(2)));
      return std::min(first, tail.last);
    });
  }

  bool trim_before(Offset offset) override {
    std::size_t trimmed = 0;
    bool shrunk = false;
    database_.write([&](Connection& db) {
      for (std::size_t bytes = 1; bytes > 0 && trimmed < bytes_per_step; trimmed += bytes) {
        bytes = trim_oldest(db, offset);
      }
      // New events reuse a few free pages, which is cheaper than moving pages to cut the file.
      const auto free_pages = db.number("PRAGMA freelist_count");
      shrunk = trimmed < bytes_per_step && free_pages * 4 > db.number("PRAGMA page_count");
      if (shrunk) db.run("PRAGMA incremental_vacuum");
    });
    if (shrunk) database_.shrink();
    return trimmed >= bytes_per_step;
  }

  std::vector<Unreadable> unreadable_after(std::uint64_t number) override {
    return database_.all("SELECT * FROM unreadable WHERE number > $1 ORDER BY number LIMIT 1000",
                         {number}, sql::unreadable_of, true);
  }

  void drop_unreadable(const std::vector<std::uint64_t>& numbers) override {
    database_.write([&](Connection& db) {
      std::uint64_t dropped = 0;
      for (const auto number : numbers) {
        dropped += db.run("DELETE FROM unreadable WHERE number = ?", number);
      }
      db.run("UPDATE totals SET unreadable = unreadable - ?", dropped);
    });
  }

 private:
  Store& store_;
  std::string name_;
  Database database_;
};

}  // namespace

std::unique_ptr<StreamLog> open_stream(Store& store, const std::filesystem::path& folder,
                                       const std::string& name) {
  return std::make_unique<SqliteStream>(store, folder, name);
}

}  // namespace spillway::store::sqlite
