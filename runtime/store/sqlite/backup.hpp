#pragma once

#include <map>

#include "store/sqlite/connection.hpp"
#include "store/sqlite/segments.hpp"
#include "store/store.hpp"
#include "system/lock_file.hpp"

namespace spillway::store::sqlite {

/// A data folder's databases, each in a read transaction that began at the same instant.
struct Snapshot {
  Snapshot(const std::filesystem::path& folder, const Patience& patience);

  std::map<std::filesystem::path, system::LockFile> locks;  ///< Writers wait until these go.
  std::map<std::filesystem::path, Connection> databases;
  std::map<std::filesystem::path, Segments> segments;  ///< Of each database.
};

/// Has `fill` make a data folder, which appears at `target` whole or not at all.
void make_data_folder(const std::filesystem::path& target,
                      const std::function<void(const std::filesystem::path& draft)>& fill);

/// If the data is damaged, it throws once the copy is in place.
void copy_data(const std::filesystem::path& source, const std::filesystem::path& target,
               const Patience& patience);

}  // namespace spillway::store::sqlite
