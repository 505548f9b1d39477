#include "store/sqlite/connection.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include "store/store.hpp"
#include "system/fd.hpp"

namespace spillway::store::sqlite {

Query::~Query() {
  if (statement_ != nullptr) reset();
}

void Query::reset() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

void Query::bind(int index, const sql::Value& value) {
  int result = SQLITE_OK;
  if (const auto* number = std::get_if<std::int64_t>(&value.held)) {
    result = sqlite3_bind_int64(statement_, index, *number);
  } else if (const auto* text = std::get_if<std::string_view>(&value.held)) {
    // A null pointer would bind NULL.
    const char* bytes = text->empty() ? "" : text->data();
    result = sqlite3_bind_blob64(statement_, index, bytes, text->size(), SQLITE_STATIC);
  }
  if (result != SQLITE_OK) connection_.fail();
}

int Query::columns() const { return sqlite3_column_count(statement_); }

bool Query::next() {
  const int result = sqlite3_step(statement_);
  if (result != SQLITE_ROW && result != SQLITE_DONE) connection_.fail();
  return result == SQLITE_ROW;
}

bool Query::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::uint64_t Query::number(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Query::bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

sql::Value Query::value(int column) const {
  if (is_null(column)) return {};
  const bool is_integer = sqlite3_column_type(statement_, column) == SQLITE_INTEGER;
  return is_integer ? sql::Value{number(column)} : sql::Value{bytes(column)};
}

Connection::Connection(std::string path, bool create) : path_{std::move(path)} {
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);
  if (sqlite3_open_v2(path_.c_str(), &handle_, flags, nullptr) != SQLITE_OK) {
    const int error = sqlite3_system_errno(handle_);
    const std::string why = error == 0 ? sqlite3_errmsg(handle_) : system::error_text(error);
    sqlite3_close(handle_);
    throw StoreError{fmt::format("cannot open {}: {}", path_, why)};
  }
  // The name of the schema on PostgreSQL, so that the two can share statements.
  sqlite3_db_config(handle_, SQLITE_DBCONFIG_MAINDBNAME, "spillway");
  const auto keep_waiting = [](void* deadline, int /*tries*/) {
    return static_cast<system::Deadline*>(deadline)->pause() ? 1 : 0;
  };
  sqlite3_busy_handler(handle_, keep_waiting, &deadline_);
  // This replaces automatic checkpoints.
  const auto note_length = [](void* length, sqlite3* /*handle*/, const char* /*name*/, int pages) {
    *static_cast<int*>(length) = pages;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(handle_, note_length, &log_length_);
}

Connection::~Connection() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

sqlite3_stmt* Connection::prepare(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr && sqlite3_prepare_v3(handle_, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                 &statement, nullptr) != SQLITE_OK) {
    fail();
  }
  return statement;
}

void Connection::script(const std::string& sql) {
  if (sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

void Connection::copy_to(Connection& target) {
  sqlite3_backup* copy = sqlite3_backup_init(target.handle_, "main", handle_, "main");
  const int result = copy == nullptr ? SQLITE_ERROR : sqlite3_backup_step(copy, -1);
  if (sqlite3_backup_finish(copy) != SQLITE_OK || result != SQLITE_DONE) target.fail();
}

bool Connection::checkpoint() noexcept {
  sqlite3_wal_checkpoint_v2(handle_, nullptr, SQLITE_CHECKPOINT_PASSIVE, nullptr, nullptr);
  // SQLite leaves the sync to whichever checkpoint reaches the end of the log.
  sqlite3_file* file = nullptr;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) == SQLITE_OK;
}

std::uint64_t Connection::changed_rows() const { return sqlite3_changes64(handle_); }

void Connection::roll_back() noexcept {
  sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr);
}

bool Connection::has_moved() const {
  int moved = 0;
  sqlite3_file_control(handle_, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Connection::fail_record() const {
  throw Damaged{path_ + " is damaged: a record in it cannot be read"};
}

void Connection::fail() const {
  // What was written may yet be found after a crash.
  if (sqlite3_extended_errcode(handle_) == SQLITE_IOERR_FSYNC) {
    throw Unanswered{path_ + ": disk I/O error; the last write may or may not have been stored"};
  }
  switch (sqlite3_errcode(handle_)) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL: throw StoreBusy{path_ + " is locked by another process"};
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      throw Damaged{fmt::format("{} is damaged: {}", path_, sqlite3_errmsg(handle_))};
    default: throw StoreError{fmt::format("{}: {}", path_, sqlite3_errmsg(handle_))};
  }
}

}  // namespace spillway::store::sqlite
