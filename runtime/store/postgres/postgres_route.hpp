#pragma once

#include <set>

#include "store/postgres/pool.hpp"

namespace spillway::store::postgres {

/// Takes and gives back routes for one process. Thread-safe.
class Owners {
 public:
  explicit Owners(Pool& pool) : pool_{pool} {}

  /// A command has session 0 and no team. Null if the route is held.
  std::unique_ptr<Ownership> try_own(const std::string& route, std::uint64_t session,
                                     const std::optional<std::string>& team);
  void release(const std::string& route, std::uint64_t epoch) noexcept;

  /// The routes that it holds, if the server may believe that it holds more.
  std::optional<std::set<std::string>> take_doubt();
  void doubt();

  [[nodiscard]] Pool& pool() { return pool_; }

 private:
  Pool& pool_;
  std::mutex mutex_;
  std::set<std::string> held_;
  bool is_in_doubt_ = false;
};

std::unique_ptr<RouteStore> open_route(Owners& owners, const std::string& name);

/// Notices as the arrays that the server takes.
struct NoticeColumns {
  explicit NoticeColumns(std::span<const Notice> notices);

  sql::Value::Integers times;
  sql::Value::Texts kinds, routes, messages;
};

}  // namespace spillway::store::postgres
