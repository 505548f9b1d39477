#include "store/sqlite/sqlite_store.hpp"

#include "store/sql/sql_store.hpp"
#include "store/sqlite/backup.hpp"
#include "store/sqlite/bells.hpp"
#include "store/sqlite/lone_node.hpp"
#include "store/sqlite/sqlite_route.hpp"
#include "store/sqlite/sqlite_stream.hpp"
#include "topology/resolve.hpp"

namespace spillway::store::sqlite {
namespace {

class SqliteStore final : public sql::SqlStore {
 public:
  SqliteStore(const Topology& topology, Patience store_patience)
      : SqlStore{std::move(store_patience)},
        folder_{topology::data_folder(topology)},
        node_{*this, folder_, topology.node} {}

  void add_notices(std::span<const Notice> notices) override {
    state_.database.write([&](Connection& db) { insert_notices(db, notices); });
  }

  bool put_documents(std::span<const Document> documents, bool sync,
                     const Document* guard) override {
    bool is_allowed = false;
    const auto put = [&](Connection& db) {
      is_allowed = guard == nullptr || db.number("SELECT body = ? FROM documents WHERE name = ?",
                                                 guard->body, guard->name) == 1;
      if (!is_allowed) return;
      for (const auto& [name, body, expires] : documents) {
        db.run("REPLACE INTO documents VALUES (?, ?, ?)", name, expires, body);
      }
      db.run("DELETE FROM documents WHERE expires < ?", system::wall_now());
    };
    state_.database.write(put, patience().deadline(), sync);
    return is_allowed;
  }

  Fleet& fleet() override { return node_; }

  void back_up(const std::filesystem::path& folder, const TakeIn& /*take_in*/) override {
    copy_data(folder_, folder, patience());
  }

  void ring(const std::string& topic) override { bells_.ring(topic); }
  Hold listen(Rung rung) override { return bells_.listen(std::move(rung)); }

 private:
  sql::Database& state() override { return state_.database; }

  std::unique_ptr<StreamLog> open_stream(const std::string& name) override {
    return sqlite::open_stream(*this, recent_chunks_, folder_, name);
  }

  std::unique_ptr<RouteStore> open_route(const std::string& name) override {
    return sqlite::open_route(state_, name);
  }

  std::filesystem::path folder_;
  StateFile state_{folder_, patience()};
  LoneNode node_;
  Bells bells_{folder_};
  RecentChunks recent_chunks_;
};

}  // namespace

std::unique_ptr<Store> open(const Topology& topology, Patience patience) {
  return std::make_unique<SqliteStore>(topology, std::move(patience));
}

std::set<std::filesystem::path> databases_in(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> files;
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator{folder / "streams", none}) {
    if (entry.path().extension() == ".db") files.insert(entry.path());
  }
  if (exists(folder / "state.db")) files.insert(folder / "state.db");
  return files;
}

}  // namespace spillway::store::sqlite
