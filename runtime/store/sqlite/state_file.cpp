#include "store/sqlite/state_file.hpp"

#include <xxhash.h>

namespace spillway::store::sqlite {

StateFile::StateFile(const std::filesystem::path& folder, const Patience& store_patience)
    : database{folder, "state.db", state_layout, store_patience},
      patience{store_patience},
      lock_path_{folder / "owners.lock"} {}

Hold StateFile::try_lock_route(const std::string& route) {
  const auto byte = static_cast<std::int64_t>(XXH3_64bits(route.data(), route.size()) >> 2U);
  const std::lock_guard lock{mutex_};
  if (!locks_) locks_.emplace(lock_path_);
  if (held_.contains(route) || !locks_->try_lock(byte)) return nullptr;
  held_.insert(route);
  return {this, [route, byte](StateFile* file) {
            const std::lock_guard releasing{file->mutex_};
            file->locks_->unlock(byte);
            file->held_.erase(route);
          }};
}

void insert_notices(Connection& db, std::span<const Notice> notices) {
  if (notices.empty()) return;
  for (const Notice& notice : notices) {
    db.run("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?)", notice.time, notice.kind, notice.route,
           notice.message);
  }
  db.run("DELETE FROM notices WHERE id <= last_insert_rowid() - 1000");
}

}  // namespace spillway::store::sqlite
