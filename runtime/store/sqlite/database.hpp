#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <vector>

#include "store/sqlite/connection.hpp"
#include "store/sqlite/layouts.hpp"
#include "store/store.hpp"
#include "system/lock_file.hpp"

namespace spillway::store::sqlite {

/// A file that says that its data folder is no longer the truth. It is empty once the move is over.
inline constexpr const char* moved_mark = "moved-to-postgresql";

[[noreturn]] inline void throw_moved(const std::filesystem::path& folder) {
  throw StoreError{folder.string() +
                   " was moved into PostgreSQL, so the topology needs its `database`"};
}

/// The lock that every writer of a database holds.
inline std::filesystem::path lock_path_of(std::filesystem::path file) {
  return file.replace_extension(".lock");
}

/// One database file. Reads run side by side, and writes that meet share one commit. Thread-safe.
class Database final : public sql::Database {
 public:
  Database(const std::filesystem::path& folder, const std::string& name, Layout layout,
           const Patience& patience)
      : file_{folder / name},
        moved_mark_{folder / moved_mark},
        layout_{layout},
        patience_{patience} {}

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

  /// Runs `work` on one snapshot. A file that does not exist reads as an empty one.
  template <class Work>
  auto read(Work work) {
    Reader reader{*this};
    Connection& db = reader.begin();
    try {
      return work(db);
    } catch (const core::DamagedRecord&) {
      db.fail_record();
    }
  }

  using Work = std::function<void(Connection&)>;

  /// Runs `work` in a transaction, perhaps on another caller's thread. If it throws, so do the
  /// writes that share its commit, so it must check what it expects before it changes anything.
  /// The deadline bounds the wait for the lock.
  void write(const Work& work, const system::Deadline& deadline, bool sync = true);
  void write(const Work& work) { write(work, patience_.deadline()); }

  void select(const char* sql, const sql::Values& values, const Visit& visit, bool paged) override;
  std::uint64_t change(const char* sql, const sql::Values& values) override;

  /// Moves the write-ahead log into the file, so that the file system gets freed pages back.
  void shrink();

 private:
  /// One of the few places for a reading connection.
  class Reader {
   public:
    explicit Reader(Database& database);
    ~Reader();
    Connection& begin();

   private:
    Database& database_;
    std::unique_ptr<Connection> connection_;
  };

  struct Job {
    const Work& work;
    bool sync = true;
    bool taken = false;
    bool done = false;
    std::exception_ptr error;
    std::condition_variable changed;
  };

  /// Null if the file has no schema yet.
  std::unique_ptr<Connection> connect(bool create, const system::Deadline& deadline) const;
  /// Takes the file's lock, which the caller must release.
  void lock_writer(system::Deadline deadline);
  void lead(Job& own, const system::Deadline& deadline, std::unique_lock<std::mutex>& lock);
  void commit(const std::vector<Job*>& group);
  void tend_log();
  void checkpoint_beside_writers();

  std::filesystem::path file_;
  std::filesystem::path moved_mark_;
  Layout layout_;
  const Patience& patience_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_readers_;
  std::size_t busy_readers_ = 0;
  std::condition_variable reader_freed_;
  std::vector<Job*> queue_;
  bool has_leader_ = false;

  std::atomic<bool> has_failed_sync_ = false;  ///< Of a checkpoint. The next write reports it.

  // Guarded by `writer_mutex_`.
  std::mutex writer_mutex_;
  std::optional<system::LockFile> lock_file_;
  std::unique_ptr<Connection> writer_;
  bool syncs_ = true;
  std::int64_t log_at_checkpoint_ = 0;
  std::future<void> checkpointing_;  ///< Replacing it waits for it.
};

}  // namespace spillway::store::sqlite
