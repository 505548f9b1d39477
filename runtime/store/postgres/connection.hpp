#pragma once

#include <memory>

#include "store/sql/sql.hpp"
#include "store/store.hpp"

struct pg_conn;
struct pg_result;

namespace spillway::store::postgres {

/// Where a database is.
struct Address {
  /// Throws UsageError, which does not show the URL.
  explicit Address(std::string database_url);

  std::string url;
  std::string name;  ///< For messages. It has no password.
};

/// The rows of a statement.
class Result final : public sql::Row {
 public:
  explicit Result(pg_result* result);

  bool next();
  [[nodiscard]] int size() const;
  [[nodiscard]] bool is_past_end() const { return row_ >= size(); }
  [[nodiscard]] bool is_null(int column) const override;
  [[nodiscard]] std::uint64_t number(int column) const override;
  [[nodiscard]] std::string_view bytes(int column) const override;
  [[nodiscard]] sql::Value value(int column) const override;
  /// The first column of the first row, or 0.
  std::uint64_t scalar() { return next() ? number(0) : 0; }

  [[nodiscard]] const pg_result* get() const { return result_.get(); }

 private:
  std::shared_ptr<pg_result> result_;
  int row_ = -1;
};

/// How long a server may be silent.
struct Wait {
  Duration silence{};
  /// Asked many times a second. Once it is true, the server gets at most a second.
  std::function<bool()> is_hurried;

  [[nodiscard]] bool is_over(system::Instant last_sign) const;
};

/// The connection has broken or fallen silent, and must be dropped.
struct Broken {
  std::string why;
  bool is_silent = false;
};

/// A statement that the server has refused.
class Refused : public StoreError {
 public:
  Refused(const std::string& message, std::string sql_state)
      : StoreError{message}, state{std::move(sql_state)} {}

  std::string state;
};

/// One connection, for one thread at a time. It keeps no state on the server, but what LISTEN does.
/// Calls throw Broken, Refused, or StoreBusy for a lock.
class Connection {
 public:
  Connection(const Address& address, const Wait& wait);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  Result run(const std::string& sql, const sql::Values& values, const Wait& wait);
  /// Several statements, as one transaction.
  void script(const std::string& sql, const Wait& wait);

  /// Reads what the server has sent unasked. False if it has hung up.
  bool catch_up();
  std::vector<std::string> take_notifications();
  [[nodiscard]] int fd() const;
  /// Its last statement was large, and libpq never shrinks a buffer.
  [[nodiscard]] bool is_swollen() const { return is_swollen_; }

 private:
  Result finish(const Wait& wait);
  void check(const Result& result) const;

  std::string name_;
  bool is_swollen_ = false;
  bool is_unreplicated_ = false;
  std::shared_ptr<pg_conn> handle_;
};

}  // namespace spillway::store::postgres
