#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "store/sql/sql.hpp"
#include "system/clock.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace spillway::store::sqlite {

class Connection;

/// A running statement.
class Query final : public sql::Row {
 public:
  Query(Connection& connection, sqlite3_stmt* statement)
      : connection_{connection}, statement_{statement} {}
  Query(Query&& other) noexcept
      : connection_{other.connection_}, statement_{std::exchange(other.statement_, nullptr)} {}
  ~Query() override;

  void bind(int index, const sql::Value& value);

  bool next();
  /// Makes it ready for other values.
  void reset();
  [[nodiscard]] int columns() const;
  [[nodiscard]] bool is_null(int column) const override;
  [[nodiscard]] std::uint64_t number(int column) const override;
  [[nodiscard]] std::string_view bytes(int column) const override;
  [[nodiscard]] sql::Value value(int column) const override;

 private:
  Connection& connection_;
  sqlite3_stmt* statement_;
};

/// One SQLite connection, for one thread at a time. Failures throw StoreError with the file's name.
class Connection {
 public:
  static constexpr const char* in_memory = ":memory:";

  Connection(std::string path, bool create);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// `sql` must be a literal, and strings must outlive the query. They are bound as blobs.
  template <class... Values>
  Query query(const char* sql, const Values&... values) {
    Query query{*this, prepare(sql)};
    [[maybe_unused]] int index = 0;
    (query.bind(++index, values), ...);
    return query;
  }

  Query query(const char* sql, const sql::Values& values) {
    Query query{*this, prepare(sql)};
    int index = 0;
    for (const sql::Value& value : values) query.bind(++index, value);
    return query;
  }

  /// For a statement that is no literal.
  Query query_once(const std::string& sql) {
    return {*this, prepare(made_.emplace_back(sql).c_str())};
  }

  /// Returns how many rows it changed.
  template <class... Values>
  std::uint64_t run(const char* sql, const Values&... values) {
    for (auto running = query(sql, values...); running.next();) {
    }
    return changed_rows();
  }

  /// The first column of the first row, or 0.
  template <class... Values>
  std::uint64_t number(const char* sql, const Values&... values) {
    auto row = query(sql, values...);
    return row.next() ? row.number(0) : 0;
  }

  /// Copies the database, as this connection's transaction sees it, over another.
  void copy_to(Connection& target);
  /// Copies what it can of the write-ahead log into the file, and syncs that. False if the sync
  /// fails. Any other failure only leaves the log longer.
  [[nodiscard]] bool checkpoint() noexcept;
  /// The pages in the write-ahead log, if a commit has added any since the last call. Otherwise 0.
  int take_log_length() { return std::exchange(log_length_, 0); }
  void script(const std::string& sql);
  void wait_until(const system::Deadline& deadline) { deadline_ = deadline; }
  void roll_back() noexcept;
  /// The file was deleted or replaced since it was opened.
  [[nodiscard]] bool has_moved() const;
  [[nodiscard]] bool is_in_memory() const { return path_ == in_memory; }
  [[noreturn]] void fail() const;
  /// For a record that SQLite returns, but that cannot be decoded.
  [[noreturn]] void fail_record() const;

 private:
  sqlite3_stmt* prepare(const char* sql);
  [[nodiscard]] std::uint64_t changed_rows() const;

  std::string path_;
  sqlite3* handle_ = nullptr;
  system::Deadline deadline_{Duration::zero()};
  int log_length_ = 0;
  std::list<std::string> made_;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace spillway::store::sqlite
