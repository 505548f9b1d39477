#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "spillway/time.hpp"
#include "system/clock.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace spillway::store::sqlite {

class Connection;

/// A running statement. The text of its columns is valid until the next row.
class Query {
 public:
  Query(Connection& connection, sqlite3_stmt* statement)
      : connection_{connection}, statement_{statement} {}
  Query(Query&& other) noexcept
      : connection_{other.connection_}, statement_{std::exchange(other.statement_, nullptr)} {}
  ~Query();

  template <class Value>
  void bind(int index, const Value& value) {
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      bind_integer(index, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_same_v<Value, Time>) {
      bind_integer(index, value.time_since_epoch().count());
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      bind_bytes(index, value);
    } else if (value) {
      bind(index, *value);
    }
  }

  bool next();
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::uint64_t number(int column) const;
  [[nodiscard]] Time time(int column) const { return Time{Duration{number(column)}}; }
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] std::string text(int column) const { return std::string{bytes(column)}; }

 private:
  void bind_integer(int index, std::int64_t value);
  void bind_bytes(int index, std::string_view value);

  Connection& connection_;
  sqlite3_stmt* statement_;
};

/// One SQLite connection, for one thread at a time. Failures throw StoreError with the file's name.
class Connection {
 public:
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
  void script(const std::string& sql);
  void wait_until(const system::Deadline& deadline) { deadline_ = deadline; }
  void roll_back() noexcept;
  /// The file was deleted or replaced since it was opened.
  [[nodiscard]] bool has_moved() const;
  [[noreturn]] void fail() const;

 private:
  sqlite3_stmt* prepare(const char* sql);
  [[nodiscard]] std::uint64_t changed_rows() const;

  std::string path_;
  sqlite3* handle_ = nullptr;
  system::Deadline deadline_{Duration::zero()};
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace spillway::store::sqlite
