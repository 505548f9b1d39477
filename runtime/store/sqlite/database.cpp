#include "store/sqlite/database.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace spillway::store::sqlite {
namespace {

/// Hundreds of routes may be rung at once, and each connection costs memory and descriptors.
constexpr std::size_t most_readers = 4;

/// In bytes of the write-ahead log.
constexpr std::int64_t checkpoint_step = 2 << 20;
constexpr std::int64_t longest_log = 16 << 20;

/// Releases the locks that `lock_writer` took.
struct WriterLock {
  std::mutex& mutex;
  const system::LockFile& file;

  ~WriterLock() {
    file.unlock();
    mutex.unlock();
  }
};

}  // namespace

std::unique_ptr<Connection> Database::connect(bool create, const system::Deadline& deadline) const {
  if (!create && ::access(file_.c_str(), F_OK) != 0 && errno == ENOENT) return nullptr;
  auto connection = std::make_unique<Connection>(file_, create);
  connection->wait_until(deadline);
  const auto version = connection->number("PRAGMA user_version");
  check_format(file_, version);
  if (version == 0 && !create) return nullptr;
  connection->script(
      fmt::format("PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = {};"
                  "PRAGMA journal_size_limit = {}",
                  create ? -2048 : -512, longest_log + 2 * checkpoint_step));
  if (version == 0) {
    connection->script(
        fmt::format("PRAGMA page_size = {}; PRAGMA auto_vacuum = INCREMENTAL", layout_.page_size));
    if (auto mode = connection->query("PRAGMA journal_mode = WAL");
        !mode.next() || mode.bytes(0) != "wal") {
      throw StoreError{file_.string() + " is on a file system that cannot share a write-ahead log"};
    }
    connection->script(fmt::format("BEGIN IMMEDIATE; {}; PRAGMA user_version = {}; COMMIT",
                                   layout_.schema, format_version));
  }
  return connection;
}

Database::Reader::Reader(Database& database) : database_{database} {
  std::unique_lock lock{database.mutex_};
  const Duration patience = std::max<Duration>(database.patience_.wait, std::chrono::seconds{2});
  if (!database.reader_freed_.wait_for(lock, patience,
                                       [&] { return database.busy_readers_ < most_readers; })) {
    throw StoreBusy{database.file_.string() + " is locked, or too slow to read"};
  }
  ++database.busy_readers_;
  if (database.idle_readers_.empty()) return;
  connection_ = std::move(database.idle_readers_.back());
  database.idle_readers_.pop_back();
}

Database::Reader::~Reader() {
  if (connection_) connection_->roll_back();
  const std::lock_guard lock{database_.mutex_};
  if (connection_) database_.idle_readers_.push_back(std::move(connection_));
  --database_.busy_readers_;
  database_.reader_freed_.notify_one();
}

Connection& Database::Reader::begin() {
  const auto deadline = database_.patience_.deadline();
  if (connection_ && connection_->has_moved()) connection_.reset();
  if (!connection_ || connection_->is_in_memory()) {
    if (auto real = database_.connect(false, deadline)) connection_ = std::move(real);
  }
  if (!connection_) {
    auto empty = std::make_unique<Connection>(Connection::in_memory, true);
    empty->script(database_.layout_.schema);
    connection_ = std::move(empty);
  }
  connection_->wait_until(deadline);
  connection_->run("BEGIN");
  return *connection_;
}

void Database::select(const char* sql, const sql::Values& values, const Visit& visit, bool paged) {
  read([&](Connection& db) {
    auto row = db.query(sql, values);
    for (std::size_t size = 0; size < page_bytes && row.next();) {
      visit(row);
      if (paged) size += row.bytes(row.columns() - 1).size();
    }
  });
}

std::uint64_t Database::change(const char* sql, const sql::Values& values) {
  std::uint64_t number = 0;
  write([&](Connection& db) {
    for (auto row = db.query(sql, values); row.next();) number = row.number(0);
  });
  return number;
}

void Database::write(const Work& work, const system::Deadline& deadline, bool sync) {
  Job job{.work = work, .sync = sync};
  std::unique_lock lock{mutex_};
  queue_.push_back(&job);
  while (!job.done) {
    if (!has_leader_) {
      lead(job, deadline, lock);
    } else if (job.changed.wait_for(lock, std::chrono::milliseconds{50}) ==
                   std::cv_status::timeout &&
               has_leader_ && !job.taken && deadline.passed()) {
      std::erase(queue_, &job);
      throw StoreBusy{file_.string() + " is locked by another writer"};
    }
  }
  if (job.error) std::rethrow_exception(job.error);
}

void Database::lead(Job& own, const system::Deadline& deadline,
                    std::unique_lock<std::mutex>& lock) {
  has_leader_ = true;
  const bool sync = std::any_of(queue_.begin(), queue_.end(), [](Job* job) { return job->sync; });
  lock.unlock();
  // Until the transaction has begun, a failure is the leader's alone, and the others may give up.
  std::vector<Job*> group{&own};
  std::exception_ptr error;
  try {
    lock_writer(deadline);
    const WriterLock held{writer_mutex_, *lock_file_};
    if (has_failed_sync_.exchange(false)) {
      throw StoreError{file_.string() + ": the disk failed a sync, so the file may be damaged"};
    }
    if (syncs_ != sync)
      writer_->script(sync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
    syncs_ = sync;
    writer_->run("BEGIN IMMEDIATE");
    lock.lock();
    group.clear();
    std::erase_if(queue_, [&](Job* job) {
      job->taken = sync || !job->sync;
      if (job->taken) group.push_back(job);
      return job->taken;
    });
    lock.unlock();
    commit(group);
    tend_log();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  std::erase(queue_, &own);
  for (Job* job : group) {
    job->done = true;
    job->error = error;
    job->changed.notify_one();
  }
  has_leader_ = false;
  if (!queue_.empty()) queue_.front()->changed.notify_one();
}

void Database::commit(const std::vector<Job*>& group) {
  try {
    for (const Job* job : group) job->work(*writer_);
    writer_->run("COMMIT");
  } catch (const core::DamagedRecord&) {
    writer_->roll_back();
    writer_->fail_record();
  } catch (...) {
    writer_->roll_back();
    throw;
  }
}

// Copying the log into the file costs as much as writing it, so that is done beside the writers.
// The log only starts again once all of it is copied, so writers that never pause must, at last.
void Database::tend_log() {
  const auto length = std::int64_t{writer_->take_log_length()} * layout_.page_size;
  if (length == 0) return;
  if (length < log_at_checkpoint_) log_at_checkpoint_ = 0;
  if (length >= longest_log) {
    checkpointing_ = {};
    if (!writer_->checkpoint()) has_failed_sync_ = true;
    return;
  }
  const bool is_running =
      checkpointing_.valid() && checkpointing_.wait_for(Duration{}) == std::future_status::timeout;
  if (is_running || length - log_at_checkpoint_ < checkpoint_step) return;
  log_at_checkpoint_ = length;
  checkpointing_ = std::async([this] { checkpoint_beside_writers(); });
}

// Before 3.51.3, SQLite can lose commits if a writer starts the log again during a checkpoint. A
// reader forbids one or the other, so each checkpoint holds either a reader or the writers' lock.
void Database::checkpoint_beside_writers() {
  read([&](Connection& reader) {
    reader.number("PRAGMA user_version");
    const auto copier = connect(false, patience_.deadline());
    if (copier && !reader.has_moved() && !copier->checkpoint()) has_failed_sync_ = true;
  });
}

void Database::lock_writer(system::Deadline deadline) {
  const auto busy = [&] { return StoreBusy{file_.string() + " is locked by another process"}; };
  std::unique_lock in_process{writer_mutex_, std::defer_lock};
  while (!in_process.try_lock()) {
    if (!deadline.pause()) throw busy();
  }
  if (writer_ && writer_->has_moved()) writer_.reset();
  if (!writer_) lock_file_.emplace(lock_path_of(file_));
  if (!lock_file_->lock(deadline)) throw busy();
  try {
    if (::access(moved_mark_.c_str(), F_OK) == 0) throw_moved(moved_mark_.parent_path());
    if (!writer_) {
      writer_ = connect(true, deadline);
      syncs_ = true;
    }
  } catch (...) {
    lock_file_->unlock();
    throw;
  }
  writer_->wait_until(deadline);
  in_process.release();
}

void Database::shrink() {
  lock_writer(patience_.deadline());
  const WriterLock held{writer_mutex_, *lock_file_};
  checkpointing_ = {};
  writer_->wait_until(system::Deadline{std::chrono::milliseconds{20}});
  writer_->script("PRAGMA wal_checkpoint(TRUNCATE)");
}

}  // namespace spillway::store::sqlite
