#include "store/sqlite/backup.hpp"

#include "store/sqlite/database.hpp"
#include "store/sqlite/sqlite_store.hpp"
#include "system/host.hpp"

namespace spillway::store::sqlite {

namespace fs = std::filesystem;

// An outbox and the stream that it feeds must be seen at the same instant, so every writer's lock
// is held while the transactions begin. Writers hold one lock at a time, so this cannot deadlock.
Snapshot::Snapshot(const fs::path& folder, const Patience& patience) {
  const auto deadline = patience.deadline();
  // A stream may be created while the others are being locked.
  for (std::size_t held = SIZE_MAX; held != locks.size();) {
    held = locks.size();
    for (const auto& file : databases_in(folder)) {
      if (!locks.try_emplace(file, lock_path_of(file)).first->second.lock(deadline)) {
        throw StoreBusy{file.string() + " is locked by another process"};
      }
    }
  }
  if (locks.empty()) throw Error{folder.string() + " holds no data yet"};
  for (const auto& [file, lock] : locks) {
    Connection& database = databases.try_emplace(file, file, false).first->second;
    database.wait_until(deadline);
    database.script("BEGIN; SELECT count(*) FROM sqlite_schema");
    segments.try_emplace(file, file).first->second.hold();
  }
}

void make_data_folder(const fs::path& target, const std::function<void(const fs::path&)>& fill) {
  if (exists(target) && !fs::is_empty(target)) {
    throw UsageError{target.string() + " exists, and is not empty"};
  }
  const auto draft = fs::path{target} +=
      ".partial-" + std::to_string(system::random_id() % 1'000'000);
  try {
    system::make_folders(draft / "streams");
    fill(draft);
    for (const auto& entry : fs::recursive_directory_iterator{draft}) system::sync_path(entry);
    system::sync_path(draft);
    rename(draft, target);
  } catch (...) {
    remove_all(draft);
    throw;
  }
  system::sync_path(target.parent_path());
}

void copy_data(const fs::path& source, const fs::path& target, const Patience& patience) {
  make_data_folder(target, [&](const fs::path& draft) {
    Snapshot snapshot{source, patience};
    snapshot.locks.clear();
    for (auto& [file, database] : snapshot.databases) {
      const auto copied = draft / file.lexically_relative(source);
      Connection copy{copied, true};
      database.copy_to(copy);
      snapshot.segments.at(file).copy_to(Segments{copied});
    }
  });
}

}  // namespace spillway::store::sqlite
