#include "store/postgres/postgres_stream.hpp"

#include <unordered_set>

#include "store/sql/chunks.hpp"
#include "system/host.hpp"

namespace spillway::store::postgres {
namespace {

using Integers = sql::Value::Integers;
using Texts = sql::Value::Texts;

class PostgresStream final : public StreamLog {
 public:
  PostgresStream(Pool& pool, std::string name) : pool_{pool}, name_{std::move(name)} {}

  Appended append(const Append& append, const system::Deadline& deadline) override {
    std::unordered_set<std::string> known;
    for (system::Deadline patience = deadline;;) {
      try {
        if (auto appended = try_append(append, {}, known)) return std::move(*appended);
      } catch (const StoreBusy&) {
        if (!patience.pause()) throw;
      }
    }
  }

  std::uint64_t release_delayed(Time now) override {
    Integers numbers;
    std::string packed;
    const auto add = [&](const sql::Row& row) {
      numbers.push_back(static_cast<std::int64_t>(row.number(0)));
      packed += row.bytes(1);
    };
    pool_.select(
        "SELECT number, events AS data FROM spillway.delayed WHERE stream = $1 AND due <= $2 "
        "ORDER BY due, number LIMIT 1000",
        {name_, now}, add, true);
    std::unordered_set<std::string> none;
    return numbers.empty() ? 0 : try_append({.packed = packed}, numbers, none).value().stored;
  }

  std::vector<Incoming> incoming() override {
    return pool_.all(
        "SELECT number, key, id, due, data FROM spillway.incoming WHERE stream = $1 "
        "ORDER BY number LIMIT 5000",
        {name_}, incoming_of, true);
  }

  std::string bookmark(const std::string& source) override {
    return pool_
        .first("SELECT value FROM spillway.bookmarks WHERE stream = $1 AND source = $2",
               {name_, source}, sql::first_text)
        .value_or("");
  }

  Bounds bounds() override {
    auto row = pool_.read("SELECT trimmed_last + 1, last FROM spillway.streams WHERE stream = $1",
                          {name_});
    return row.next() ? Bounds{row.number(0), row.number(1)} : Bounds{};
  }

  StreamSummary summary() override {
    auto row = pool_.read(
        "SELECT trimmed_last, last, bytes - trimmed_bytes, unreadable, delayed, "
        "(SELECT min(due) FROM spillway.delayed WHERE stream = $1), "
        "(SELECT min(number) FROM spillway.incoming WHERE stream = $1) "
        "FROM (SELECT) one LEFT JOIN spillway.streams ON stream = $1",
        {name_});
    row.next();
    return {{row.number(0) + 1, row.number(1)},
            row.number(2),
            row.number(3),
            row.number(4),
            row.is_null(5) ? std::nullopt : std::optional{row.time(5)},
            !row.is_null(6)};
  }

  Chunks read(Offset from, std::size_t events, std::size_t bytes) override {
    auto rows = read_chunks(from, events, bytes);
    if (!rows.next()) return {};
    Chunks found{.bounds = {rows.number(0), rows.number(1)}};
    std::size_t size = 0;
    for (Result heads = rows; heads.next();) {
      found.chunks.push_back(sql::chunk_of(heads));
      size += heads.bytes(4).size();
    }
    found.packed.reserve(size);
    while (rows.next()) {
      sql::check_events(rows.bytes(4), sql::chunk_of(rows).count);
      found.packed += rows.bytes(4);
    }
    return found;
  }

  std::optional<Chunk> chunk_at(Offset offset) override {
    return pool_.first(
        "SELECT last, stamp, count, time FROM spillway.chunks WHERE stream = $1 AND last >= $2 "
        "ORDER BY last LIMIT 1",
        {name_, offset}, sql::chunk_of);
  }

  Offset first_within(std::uint64_t bytes) override {
    auto oldest = pool_.read(
        "SELECT s.last, c.last + 1 - c.count, s.bytes - c.bytes_through, "
        "CASE WHEN s.bytes - s.trimmed_bytes > $2 THEN c.events END FROM spillway.streams s "
        "LEFT JOIN LATERAL (SELECT * FROM spillway.chunks WHERE stream = $1 AND "
        "last > s.trimmed_last AND bytes_through + $2 >= s.bytes ORDER BY last LIMIT 1) c ON true "
        "WHERE s.stream = $1",
        {name_, bytes});
    if (!oldest.next()) return 1;
    if (oldest.is_null(1)) return oldest.number(0) + 1;
    return std::min(sql::first_fitting(oldest.bytes(3), oldest.number(1), bytes - oldest.number(2)),
                    oldest.number(0));
  }

  bool trim_before(Offset offset) override {
    const Offset first = bounds().first;
    if (offset <= first) return false;
    const Chunks oldest = read(first, offset - first, sql::bytes_per_step);
    Texts ids;
    std::string_view rest = oldest.packed;
    std::size_t cut = 0;  // From the chunk that is kept in part.
    Offset next = oldest.bounds.first;
    for (const Chunk& chunk : oldest.chunks) {
      const std::size_t before = rest.size();
      for (; next < offset && next <= chunk.landmark.last; ++next) {
        if (const auto id = core::take_event(rest).id; !id.empty()) ids.push_back(id);
      }
      if (next <= chunk.landmark.last) cut += before - rest.size();
    }
    pool_.write(
        "SELECT spillway.trim_stream($1, $2, $3, $4, $5, $6)",
        {name_, oldest.bounds.first - 1, next - 1, oldest.packed.size() - rest.size(), ids, cut});
    return next < offset && next <= oldest.bounds.last;
  }

  std::vector<Unreadable> unreadable_after(std::uint64_t number) override {
    return pool_.all(
        "SELECT number, time, error, data FROM spillway.unreadable WHERE stream = $1 AND "
        "number > $2 ORDER BY number LIMIT 1000",
        {name_, number}, sql::unreadable_of, true);
  }

  void drop_unreadable(const std::vector<std::uint64_t>& numbers) override {
    pool_.write("SELECT spillway.drop_unreadable($1, $2)",
                {name_, Integers(numbers.begin(), numbers.end())}, true);
  }

 private:
  Result read_chunks(Offset from, std::size_t events, std::size_t bytes) {
    constexpr std::size_t most = INT32_MAX;
    return pool_.read("SELECT * FROM spillway.read_chunks($1, $2, $3, $4)",
                      {name_, from, std::min(events, most), std::min(bytes, most)});
  }

  /// Nothing if the server knows of more ids, which are then added to `known`. Events that are
  /// `released` from their delay have had their ids recorded.
  std::optional<Appended> try_append(const Append& append, const Integers& released,
                                     std::unordered_set<std::string>& known) {
    Appended appended;
    std::string kept;
    auto packed = append.packed;
    std::unordered_set<std::string_view> fresh;
    appended.left_out = sql::drop_duplicates(packed, kept, [&](std::string_view id) {
      return !released.empty() || (!known.contains(std::string{id}) && fresh.insert(id).second);
    });
    appended.duplicates = appended.left_out.size();

    Texts chunks, errors, lines;
    Integers counts, stamps, times;
    for (const sql::Piece& piece : sql::cut_into_chunks(packed)) {
      chunks.push_back(piece.events);
      counts.push_back(static_cast<std::int64_t>(piece.count));
      stamps.push_back(static_cast<std::int64_t>(system::random_id()));
      appended.stored += piece.count;
    }
    for (const Unreadable& line : append.unreadable) {
      times.push_back(line.time.time_since_epoch().count());
      errors.emplace_back(line.error);
      lines.emplace_back(line.data);
    }
    const auto of_bookmark = [&](std::string Bookmark::*member) {
      return append.bookmark ? sql::Value{*append.bookmark.*member} : sql::Value{};
    };
    auto rows = pool_.write(
        "SELECT * FROM spillway.append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, "
        "$14)",
        {name_, chunks, counts, stamps, Texts(fresh.begin(), fresh.end()), append.due,
         of_bookmark(&Bookmark::source), of_bookmark(&Bookmark::expected),
         of_bookmark(&Bookmark::next), times, errors, lines,
         Integers(append.taken.begin(), append.taken.end()), released});
    while (rows.next() && !rows.is_null(1)) known.emplace(rows.bytes(1));
    if (rows.is_past_end()) return std::nullopt;
    if (static_cast<std::int64_t>(rows.number(0)) < 0) return Appended{.conflict = true};
    if (!append.due) appended.first = rows.number(0);
    return appended;
  }

  Pool& pool_;
  std::string name_;
};

}  // namespace

Incoming incoming_of(const sql::Row& row) {
  return {row.number(0), row.text(1), row.text(2), row.text(4),
          row.is_null(3) ? std::nullopt : std::optional{row.time(3)}};
}

std::unique_ptr<StreamLog> open_stream(Pool& pool, const std::string& name) {
  return std::make_unique<PostgresStream>(pool, name);
}

}  // namespace spillway::store::postgres
