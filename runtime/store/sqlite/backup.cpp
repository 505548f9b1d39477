#include "store/sqlite/backup.hpp"

#include <fmt/format.h>

#include "store/sqlite/chunk_table.hpp"
#include "store/sqlite/database.hpp"
#include "store/sqlite/sqlite_store.hpp"
#include "system/host.hpp"
#include "text/units.hpp"

namespace spillway::store::sqlite {

namespace fs = std::filesystem;

namespace {

/// Empty if there is none. Reading the copy also shows that the copying went well.
std::string damage_in(Connection& copy, const Segments& segments) try {
  if (auto check = copy.query("PRAGMA quick_check(1)"); check.next() && check.bytes(0) != "ok") {
    return check.text(0);
  }
  if (copy.number("SELECT count(*) FROM sqlite_schema WHERE name = 'chunks'") == 0) return {};
  ChunkTable table{copy, segments};
  for (auto page = table.read(1, SIZE_MAX, text::mib); !page.chunks.empty();) {
    page = table.read(page.chunks.back().landmark.last + 1, SIZE_MAX, text::mib);
  }
  return {};
} catch (const StoreError& error) {
  return error.what();
}

}  // namespace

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
  std::vector<fs::path> names;
  make_data_folder(target, [&](const fs::path& draft) {
    Snapshot snapshot{source, patience};
    snapshot.locks.clear();
    for (auto& [file, database] : snapshot.databases) {
      const auto copied = draft / names.emplace_back(file.lexically_relative(source));
      Connection copy{copied, true};
      database.copy_to(copy);
      snapshot.segments.at(file).copy_to(Segments{copied});
    }
  });
  // The copy stays, since its sound parts are worth having.
  std::string damage;
  for (const auto& name : names) {
    Connection copy{target / name, false};
    const auto found = damage_in(copy, Segments{target / name});
    if (!found.empty()) damage += fmt::format("\n  {}: {}", name.string(), found);
  }
  if (!damage.empty()) {
    throw StoreError{
        fmt::format("copied to {}, but the data is damaged, so keep your older backups:{}",
                    target.string(), damage)};
  }
}

}  // namespace spillway::store::sqlite
