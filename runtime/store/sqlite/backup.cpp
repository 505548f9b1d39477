#include "store/sqlite/backup.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>

#include <map>
#include <set>

#include "store/sqlite/database.hpp"
#include "system/host.hpp"

namespace spillway::store::sqlite {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> files_under(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code gone;
  for (fs::recursive_directory_iterator at{folder, gone}; at != fs::end(at); at.increment(gone)) {
    if (at->is_regular_file(gone)) files.insert(at->path());
  }
  return files;
}

std::set<fs::path> databases_in(const fs::path& folder) {
  auto files = files_under(folder / "streams");
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".db"; });
  if (exists(folder / "state.db")) files.insert(folder / "state.db");
  return files;
}

/// Open files and read transactions, which later writes do not change.
struct Still {
  std::map<fs::path, Connection> databases;
  std::map<fs::path, system::Fd> others;
};

// An outbox and the stream that it feeds must be seen at the same instant, so every writer's lock
// is held while the snapshots begin. Writers hold one lock at a time, so this cannot deadlock.
Still freeze(const fs::path& folder, const Patience& patience) {
  auto deadline = patience.deadline();
  std::map<fs::path, system::LockFile> locks;
  // A stream may be created while the others are being locked.
  for (std::size_t held = SIZE_MAX; held != locks.size();) {
    held = locks.size();
    for (const auto& file : databases_in(folder)) {
      const auto& lock = locks.try_emplace(file, lock_path_of(file)).first->second;
      while (!lock.try_lock()) {
        if (!deadline.pause()) throw StoreBusy{file.string() + " is locked by another process"};
      }
    }
  }
  Still still;
  for (const auto& [file, lock] : locks) {
    Connection& database = still.databases.try_emplace(file, file, false).first->second;
    database.wait_until(deadline);
    database.script("BEGIN; SELECT count(*) FROM sqlite_schema");
  }
  for (const char* kind : {"pins", "tokens"}) {
    for (const auto& file : files_under(folder / kind)) {
      if (system::Fd fd{::open(file.c_str(), O_RDONLY | O_CLOEXEC)})
        still.others[file] = std::move(fd);
    }
  }
  return still;
}

}  // namespace

void copy_data(const fs::path& source, const fs::path& target, const Patience& patience) {
  if (exists(target) && !fs::is_empty(target))
    throw UsageError{target.string() + " exists, and is not empty"};
  Still still = freeze(source, patience);
  if (still.databases.empty()) throw Error{source.string() + " holds no data yet"};
  const auto draft = fs::path{target} +=
      ".partial-" + std::to_string(system::random_id() % 1'000'000);
  const auto place_of = [&](const fs::path& file) {
    auto place = draft / file.lexically_relative(source);
    system::make_folders(place.parent_path());
    return place;
  };
  try {
    for (auto& [file, database] : still.databases) {
      Connection copy{place_of(file), true};
      database.copy_to(copy);
    }
    for (const auto& [file, fd] : still.others) {
      const auto copy = system::open_file(place_of(file), O_WRONLY | O_CREAT);
      for (ssize_t sent = 1; sent != 0;) {
        sent = ::sendfile(copy.get(), fd.get(), nullptr, 1U << 30U);
        if (sent < 0) system::fail("cannot copy " + file.string());
      }
    }
    for (const auto& entry : fs::recursive_directory_iterator{draft}) system::sync_path(entry);
    system::sync_path(draft);
    rename(draft, target);
  } catch (...) {
    remove_all(draft);
    throw;
  }
  system::sync_path(target.parent_path());
}

}  // namespace spillway::store::sqlite
