#include "store/sqlite/sqlite_stream.hpp"

#include <algorithm>

#include "store/sql/chunks.hpp"
#include "store/sqlite/chunk_table.hpp"
#include "store/sqlite/database.hpp"
#include "system/guarded.hpp"

namespace spillway::store::sqlite {
namespace {

using sql::bytes_per_step;

Appended add_delayed(Connection& db, const Draft& draft, Time due) {
  std::uint64_t stored = 0;
  for (const sql::Piece& piece : draft.pieces) {
    db.run("INSERT INTO delayed VALUES (?, ?)", due, piece.events);
    stored += piece.count;
  }
  db.run("UPDATE totals SET delayed = delayed + ?", stored);
  return {.stored = stored};
}

std::string bookmark_of(Connection& db, const std::string& source) {
  auto row = db.query("SELECT value FROM bookmarks WHERE source = ?", source);
  return row.next() ? row.text(0) : "";
}

Appended append_to(Connection& db, ChunkTable chunks, const Append& append, Draft draft) {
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
  std::vector<std::uint32_t> duplicates;
  if (std::any_of(draft.pieces.begin(), draft.pieces.end(), [](auto& p) { return p.has_ids; })) {
    duplicates = sql::drop_duplicates(draft.packed, kept, [&](std::string_view id) {
      return db.run("INSERT OR IGNORE INTO ids VALUES (?)", id) == 1;
    });
  }
  if (!duplicates.empty()) draft = Draft{kept};
  Appended appended =
      append.due ? add_delayed(db, draft, *append.due) : chunks.add(std::move(draft));
  // The originals may be in the log of a process that was killed before it synced. Only a commit
  // that changes a page syncs.
  if (appended.stored == 0 && !duplicates.empty()) {
    for (const int step : {1, -1}) db.run("UPDATE totals SET delayed = delayed + ?", step);
  }
  appended.duplicates = duplicates.size();
  appended.left_out = std::move(duplicates);
  return appended;
}

/// New events reuse a few free pages, which is cheaper than moving pages to cut the file.
bool vacuum(Connection& db, std::uint64_t spare_pages) {
  const auto free_pages = db.number("PRAGMA freelist_count");
  if (free_pages <= std::max(spare_pages, db.number("PRAGMA page_count") / 4)) return false;
  db.run("PRAGMA incremental_vacuum");
  return true;
}

class SqliteStream final : public StreamLog {
 public:
  SqliteStream(Store& store, RecentChunks& recent, const std::filesystem::path& folder,
               std::string name)
      : store_{store},
        name_{std::move(name)},
        database_{folder, "streams/" + name_ + ".db", stream_layout, store.patience()},
        segments_{database_.file(), &recent} {}

  Appended append(const Append& append, const system::Deadline& deadline) override {
    Draft draft{append.packed};
    const bool is_for_segment = draft.is_large() && !append.due;
    // Before the lock, so that one publisher can write while another commits.
    OpenSegment open = is_for_segment ? open_segment_.get() : OpenSegment{};
    if (open.number != 0 && segments_.has_room(open.number, open.full)) {
      draft.written = segments_.append(open.number, draft.pieces);
    }
    Appended appended;
    const auto store = [&](Connection& db) {
      appended = append_to(db, chunks(db), append, std::move(draft));
      if (is_for_segment) open = chunks(db).newest_segment();
    };
    database_.write(store, deadline);
    // An early write is wasted if it holds a duplicate, and those come in runs.
    if (is_for_segment) open_segment_.set(appended.duplicates == 0 ? open : OpenSegment{});
    if (appended.stored > 0) store_.ring(append.due ? delay_topic(name_) : stream_topic(name_));
    return appended;
  }

  std::uint64_t release_delayed(Time now) override {
    std::uint64_t released = 0;
    bool shrunk = false;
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
      released = chunks(db).add(Draft{packed}).stored;
      db.run("UPDATE totals SET delayed = delayed - ?", released);
      shrunk =
          packed.size() < bytes_per_step && vacuum(db, bytes_per_step / stream_layout.page_size);
    });
    if (released > 0) store_.ring(stream_topic(name_));
    if (shrunk) database_.shrink();
    return released;
  }

  std::string bookmark(const std::string& source) override {
    return database_.read([&](Connection& db) { return bookmark_of(db, source); });
  }

  Bounds bounds() override {
    return database_.read([&](Connection& db) { return chunks(db).bounds(); });
  }

  StreamSummary summary() override {
    return database_.read([&](Connection& db) {
      auto totals =
          db.query("SELECT unreadable, delayed, (SELECT min(due) FROM delayed) FROM totals");
      totals.next();
      return StreamSummary{chunks(db).bounds(), chunks(db).kept_bytes(), totals.number(0),
                           totals.number(1),
                           totals.is_null(2) ? std::nullopt : std::optional{totals.time(2)}};
    });
  }

  Chunks read(Offset from, std::size_t events, std::size_t bytes) override {
    for (Offset first = 0;;) {
      try {
        return database_.read([&](Connection& db) {
          first = db.number("SELECT trimmed_last + 1 FROM totals");
          return chunks(db).read(from, events, bytes);
        });
      } catch (const Damaged&) {
        // Retention may have taken a segment that the snapshot still named.
        if (bounds().first == first) throw;
      }
    }
  }

  std::optional<Chunk> chunk_at(Offset offset) override {
    return database_.first(
        "SELECT last, stamp, count, time FROM chunks WHERE last >= $1 ORDER BY last LIMIT 1",
        {offset}, sql::chunk_of);
  }

  Offset first_within(std::uint64_t bytes) override {
    return database_.read([&](Connection& db) { return chunks(db).first_within(bytes); });
  }

  bool trim_before(Offset offset) override {
    std::size_t trimmed = 0;
    Offset first_segment = 0;
    bool shrunk = false;
    database_.write([&](Connection& db) {
      // When all the ids go, no chunk need be read for them, and those of damaged chunks go too.
      if (offset > chunks(db).bounds().last && db.number("SELECT delayed FROM totals") == 0) {
        db.run("DELETE FROM ids");
      }
      for (std::size_t bytes = 1; bytes > 0 && trimmed < bytes_per_step; trimmed += bytes) {
        bytes = chunks(db).trim_oldest(offset);
      }
      first_segment = chunks(db).first_segment();
      shrunk = trimmed < bytes_per_step && vacuum(db, 0);
    });
    // Only a commit that changes something is sure to have synced what came before it.
    if (trimmed > 0) segments_.remove_before(first_segment);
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
  ChunkTable chunks(Connection& db) { return {db, segments_}; }

  Store& store_;
  std::string name_;
  Database database_;
  Segments segments_;
  system::Guarded<OpenSegment> open_segment_;
};

}  // namespace

std::unique_ptr<StreamLog> open_stream(Store& store, RecentChunks& recent,
                                       const std::filesystem::path& folder,
                                       const std::string& name) {
  return std::make_unique<SqliteStream>(store, recent, folder, name);
}

}  // namespace spillway::store::sqlite
