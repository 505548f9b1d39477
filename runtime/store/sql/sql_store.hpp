#pragma once

#include <algorithm>
#include <mutex>

#include "store/sql/sql.hpp"
#include "store/store.hpp"

namespace spillway::store::sql {

/// The reads that both SQL stores answer alike, and the streams and routes that they have opened.
class SqlStore : public Store {
 public:
  explicit SqlStore(Patience patience) : patience_{std::move(patience)} {}

  [[nodiscard]] const Patience& patience() const override { return patience_; }

  StreamLog& stream(const std::string& name) override {
    const std::lock_guard lock{mutex_};
    auto& log = streams_[name];
    if (!log) log = open_stream(name);
    return *log;
  }

  RouteStore& route(const std::string& name) override {
    const std::lock_guard lock{mutex_};
    auto& route = routes_[name];
    if (!route) route = open_route(name);
    return *route;
  }

  std::map<std::string, core::Progress> routes() override {
    std::map<std::string, core::Progress> routes;
    const auto add = [&](const Row& row) {
      routes[row.text(0)] = core::decode<core::Progress>(row.bytes(1));
    };
    state().select("SELECT route, progress FROM spillway.routes WHERE progress IS NOT NULL", {},
                   add, false);
    return routes;
  }

  std::vector<std::string> routes_with_letters() override {
    return state().all("SELECT DISTINCT route FROM spillway.inbox WHERE reply IS NULL", {},
                       first_text);
  }

  std::vector<std::string> routes_with_parcels() override {
    return state().all("SELECT DISTINCT route FROM spillway.outbox", {}, first_text);
  }

  std::vector<Notice> recent_notices(std::size_t limit) override {
    auto notices = state().all("SELECT * FROM spillway.notices ORDER BY id DESC LIMIT $1", {limit},
                               [](const Row& row) {
                                 return Notice{row.time(1), row.text(2), row.text(3), row.text(4)};
                               });
    std::reverse(notices.begin(), notices.end());
    return notices;
  }

  std::string document(const std::string& name) override {
    return state()
        .first("SELECT body FROM spillway.documents WHERE name = $1", {name}, first_text)
        .value_or("");
  }

  bool swap_document(const Document& document, const std::string& expected) override {
    const char* sql =
        expected.empty()
            ? "INSERT INTO spillway.documents AS old VALUES ($1, $2, $3) ON CONFLICT (name) "
              "DO UPDATE SET expires = $2, body = $3 WHERE old.body = $4 RETURNING 1"
            : "UPDATE spillway.documents SET name = $1, expires = $2, body = $3 "
              "WHERE name = $1 AND body = $4 RETURNING 1";
    return state().change(sql, {document.name, document.expires, document.body, expected}) == 1;
  }

 private:
  /// Where everything but the streams is.
  virtual Database& state() = 0;
  virtual std::unique_ptr<StreamLog> open_stream(const std::string& name) = 0;
  virtual std::unique_ptr<RouteStore> open_route(const std::string& name) = 0;

  Patience patience_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<StreamLog>> streams_;
  std::map<std::string, std::unique_ptr<RouteStore>> routes_;
};

}  // namespace spillway::store::sql
