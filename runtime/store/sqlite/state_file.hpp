#pragma once

#include <mutex>
#include <set>
#include <span>

#include "store/sqlite/database.hpp"

namespace spillway::store::sqlite {

/// The database that holds everything but streams, and the locks that say who owns each route.
class StateFile {
 public:
  StateFile(const std::filesystem::path& folder, const Patience& patience);

  /// Null if it is held, in this process or another.
  Hold try_lock_route(const std::string& route);

  Database database;
  const Patience& patience;

 private:
  std::filesystem::path lock_path_;
  std::mutex mutex_;
  std::optional<system::LockFile> locks_;
  std::set<std::string> held_;
};

void insert_notices(Connection& db, std::span<const Notice> notices);

}  // namespace spillway::store::sqlite
