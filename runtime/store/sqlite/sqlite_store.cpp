#include <fcntl.h>
#include <fmt/format.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "store/sqlite/backup.hpp"
#include "store/sqlite/sqlite_route.hpp"
#include "store/sqlite/sqlite_stream.hpp"
#include "system/folder_watch.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::store {
namespace sqlite {
namespace {

class SqliteStore final : public Store {
 public:
  SqliteStore(std::filesystem::path folder, Patience patience)
      : folder_{std::move(folder)}, patience_{std::move(patience)} {}

  [[nodiscard]] const Patience& patience() const override { return patience_; }

  StreamLog& stream(const std::string& name) override {
    const std::lock_guard lock{mutex_};
    auto& log = streams_[name];
    if (!log) log = open_stream(*this, folder_ / "streams" / (name + ".db"), name);
    return *log;
  }

  RouteStore& route(const std::string& name) override {
    const std::lock_guard lock{mutex_};
    auto& route = routes_[name];
    if (!route) route = open_route(state_, name);
    return *route;
  }

  std::map<std::string, core::Progress> routes() override {
    return state_.database.read([](Connection& db) {
      std::map<std::string, core::Progress> routes;
      for (auto row = db.query("SELECT route, progress FROM routes WHERE progress IS NOT NULL");
           row.next();) {
        routes[row.text(0)] = core::decode<core::Progress>(row.bytes(1));
      }
      return routes;
    });
  }

  std::vector<std::string> routes_with_letters() override {
    return texts("SELECT DISTINCT route FROM inbox WHERE reply IS NULL");
  }

  std::vector<std::string> routes_with_parcels() override {
    return texts("SELECT DISTINCT route FROM outbox");
  }

  void add_notices(std::span<const Notice> notices) override {
    state_.database.write([&](Connection& db) { insert_notices(db, notices); });
  }

  std::vector<Notice> recent_notices(std::size_t limit) override {
    return state_.database.read([&](Connection& db) {
      std::vector<Notice> notices;
      for (auto row = db.query("SELECT * FROM notices ORDER BY id DESC LIMIT ?", limit);
           row.next();) {
        notices.push_back({row.time(1), row.text(2), row.text(3), row.text(4)});
      }
      std::reverse(notices.begin(), notices.end());
      return notices;
    });
  }

  std::string document(const std::string& name) override {
    const auto bodies = texts("SELECT body FROM documents WHERE name = ?", name);
    return bodies.empty() ? "" : bodies.front();
  }

  void put_documents(std::span<const Document> documents, bool sync) override {
    const auto put = [&](Connection& db) {
      db.run("DELETE FROM documents WHERE expires < ?", system::wall_now());
      for (const auto& [name, body, expires] : documents) {
        db.run("REPLACE INTO documents VALUES (?, ?, ?)", name, expires, body);
      }
    };
    state_.database.write(put, patience_.deadline(), sync);
  }

  Hold register_runtime(const std::string& node) override {
    auto lock = std::make_shared<system::LockFile>(folder_ / "runtime.lock");
    // A runtime that was killed a moment ago may not have let go yet.
    for (system::Deadline deadline{std::chrono::milliseconds{300}}; !lock->try_lock();) {
      if (deadline.pause()) continue;
      throw Error{fmt::format("another runtime is already running on {}: {}", folder_.string(),
                              registered_runtime().value_or("it has just stopped"))};
    }
    std::ofstream{folder_ / "runtime.lock"} << fmt::format(
        "pid {} on node {}, since {}", ::getpid(), node, text::format_time(system::wall_now()));
    return lock;
  }

  std::optional<std::string> registered_runtime() override {
    const auto path = folder_ / "runtime.lock";
    if (!exists(path) || !system::LockFile{path}.is_held_elsewhere()) return std::nullopt;
    return system::read_file(path, text::kib);
  }

  std::string status() override {
    return exists(folder_ / "status") ? system::read_file(folder_ / "status", 64 * text::mib) : "";
  }

  bool is_status_wanted() override {
    return !exists(folder_ / "status") || exists(folder_ / "bells" / status_topic);
  }

  void put_status(const std::string& body) override {
    ::unlink((folder_ / "bells" / status_topic).c_str());
    const auto draft = folder_ / "status.new";
    if (!(std::ofstream{draft} << body << std::flush) ||
        ::rename(draft.c_str(), (folder_ / "status").c_str()) != 0) {
      throw StoreError{"cannot write " + draft.string() + ": " + system::error_text(errno)};
    }
  }

  void back_up(const std::filesystem::path& folder) override {
    copy_data(folder_, folder, patience_);
  }

  void ring(const std::string& topic) override {
    const auto bell = folder_ / "bells" / topic;
    const system::Fd rung_by_closing{::open(bell.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  }

  Hold listen(std::function<void(const std::string&)> rung) override {
    system::make_folders(folder_ / "bells");
    return std::make_shared<system::FolderWatch>(folder_ / "bells", IN_CLOSE_WRITE,
                                                 std::move(rung));
  }

 private:
  template <class... Values>
  std::vector<std::string> texts(const char* sql, const Values&... values) {
    return state_.database.read([&](Connection& db) {
      std::vector<std::string> found;
      for (auto row = db.query(sql, values...); row.next();) found.push_back(row.text(0));
      return found;
    });
  }

  std::filesystem::path folder_;
  Patience patience_;
  StateFile state_{folder_, patience_};
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<StreamLog>> streams_;
  std::map<std::string, std::unique_ptr<RouteStore>> routes_;
};

}  // namespace
}  // namespace sqlite

std::unique_ptr<Store> open_store(const Topology& topology, Patience patience) {
  return std::make_unique<sqlite::SqliteStore>(topology::data_folder(topology),
                                               std::move(patience));
}

}  // namespace spillway::store
