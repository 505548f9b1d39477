#include "store/postgres/pool.hpp"

#include <fmt/format.h>

#include "postgres_schema.hpp"

namespace spillway::store::postgres {
namespace {

constexpr Duration slow_statement = std::chrono::minutes{10};

void ensure_schema(Connection& connection, const Address& address, const Wait& wait) {
  const auto has_schema = [&] {
    return connection.run("SELECT to_regclass('spillway.fleet') IS NOT NULL", {}, wait).scalar() !=
           0;
  };
  if (!has_schema()) {
    try {
      // One message, so that a node which freezes half way holds up no other.
      connection.script(
          fmt::format("SELECT pg_advisory_xact_lock(hashtext('spillway'));{}", postgres_schema),
          wait);
    } catch (const Refused&) {
      if (!has_schema()) throw;
    }
  }
  check_format(address.name,
               connection.run("SELECT version FROM spillway.fleet", {}, wait).scalar());
}

}  // namespace

std::string Pool::describe(const Broken& broken) const {
  return fmt::format("cannot reach {}: {}", address_.name, broken.why);
}

Result Pool::read(const std::string& sql, const sql::Values& values) {
  for (bool is_retry = false;; is_retry = true) {
    try {
      return run(sql, values, wait_);
    } catch (const Broken& broken) {
      if (is_retry || broken.is_silent) throw Unreachable{describe(broken)};
    }
  }
}

Result Pool::write(const std::string& sql, const sql::Values& values, bool is_slow) {
  try {
    return run(sql, values, {is_slow ? slow_statement : wait_.silence, wait_.is_hurried});
  } catch (const Broken& broken) {
    throw LostAnswer{describe(broken) + "; the last write may or may not have been stored"};
  }
}

void Pool::alone(const Work& work) {
  const auto connection = connect();
  try {
    work(*connection, {slow_statement, wait_.is_hurried});
  } catch (const Broken& broken) {
    throw LostAnswer{describe(broken)};
  }
}

void Pool::select(const char* sql, const sql::Values& values, const Visit& visit, bool paged) {
  // A value's length is known without fetching it.
  auto rows = read(!paged ? sql
                          : fmt::format("SELECT * FROM (SELECT *, sum(length(data)) OVER (ROWS "
                                        "UNBOUNDED PRECEDING) - length(data) AS before FROM ({}) "
                                        "found) page WHERE before < {}",
                                        sql, page_bytes),
                   values);
  while (rows.next()) visit(rows);
}

Result Pool::run(const std::string& sql, const sql::Values& values, const Wait& wait) {
  auto connection = take();
  try {
    Result result = connection->run(sql, values, wait);
    give_back(std::move(connection));
    return result;
  } catch (const Broken& broken) {
    give_back(nullptr);
    back_off(broken);
    throw;
  } catch (...) {
    give_back(std::move(connection));
    throw;
  }
}

std::unique_ptr<Connection> Pool::take() {
  std::unique_lock lock{mutex_};
  for (const auto began = system::steady_now();;) {
    if (system::steady_now() < next_try_) throw Unreachable{why_down_};
    if (lent_ < size_) break;
    if (wait_.is_over(began)) throw StoreBusy{address_.name + " is too slow to free a connection"};
    freed_.wait_for(lock, std::chrono::milliseconds{25});
  }
  ++lent_;
  while (!idle_.empty()) {
    auto connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->catch_up()) return connection;
  }
  lock.unlock();
  try {
    return connect();
  } catch (...) {
    give_back(nullptr);
    throw;
  }
}

std::unique_ptr<Connection> Pool::connect() {
  try {
    auto connection = std::make_unique<Connection>(address_, wait_);
    ensure_schema(*connection, address_, wait_);
    if (greet_ && !has_connected_) greet_(*connection, wait_);
    has_connected_ = true;
    const std::lock_guard lock{mutex_};
    backoff_.reset();
    return connection;
  } catch (const Broken& broken) {
    // A first failure is more likely a wrong address or password, which waiting does not mend.
    if (!has_connected_ && !wait_.is_hurried()) {
      throw StoreError{fmt::format("cannot connect to {}: {}", address_.name, broken.why)};
    }
    back_off({broken.why, true});
    throw Unreachable{describe(broken)};
  }
}

void Pool::give_back(std::unique_ptr<Connection> connection) {
  const std::lock_guard lock{mutex_};
  if (connection && !connection->is_swollen()) idle_.push_back(std::move(connection));
  --lent_;
  freed_.notify_one();
}

void Pool::back_off(const Broken& broken) {
  const std::lock_guard lock{mutex_};
  idle_.clear();
  const auto now = system::steady_now();
  if (!broken.is_silent || now < next_try_) return;
  why_down_ = describe(broken);
  next_try_ = now + (wait_.is_hurried() ? std::chrono::seconds{2} : backoff_.next());
}

}  // namespace spillway::store::postgres
