#pragma once

#include "store/postgres/connection.hpp"
#include "support/support.hpp"
#include "system/host.hpp"
#include "topology/resolve.hpp"

namespace spillway::tests {

/// Runs a script on the server that tools/bench/postgres_server.py has started.
inline void run_on_server(const std::string& url, const std::string& sql) {
  const store::postgres::Wait wait{30s, [] { return false; }};
  store::postgres::Connection{store::postgres::Address{url}, wait}.script(sql, wait);
}

inline std::string new_database() {
  const char* server = std::getenv("SPILLWAY_TEST_DATABASE");
  if (server == nullptr) throw Error{"run this through tools/bench/postgres_server.py"};
  const auto name = "d" + std::to_string(system::random_id());
  run_on_server(server, "CREATE DATABASE " + name);
  return server + ("?dbname=" + name);
}

/// Stream `s` and route `r`, in a store of the kind that the parameter names.
class AnyStore : public ::testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] Topology make_topology() const {
    Topology made = Topology::parse(one_route("pull: true"), folder.path());
    if (GetParam() == "postgres") made.database = new_database();
    return topology::resolve(made);
  }

  std::unique_ptr<store::Store> open() { return store::open_store(topology); }

  TemporaryFolder folder;
  Topology topology = make_topology();
  std::unique_ptr<store::Store> store = open();
};

}  // namespace spillway::tests

#define SPILLWAY_ON_EACH_STORE(suite)                                   \
  INSTANTIATE_TEST_SUITE_P(Sqlite, suite, ::testing::Values("sqlite")); \
  INSTANTIATE_TEST_SUITE_P(Postgres, suite, ::testing::Values("postgres"))
