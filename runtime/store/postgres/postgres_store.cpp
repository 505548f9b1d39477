#include "store/postgres/postgres_store.hpp"

#include <array>

#include "store/postgres/export.hpp"
#include "store/postgres/listener.hpp"
#include "store/postgres/postgres_fleet.hpp"
#include "store/postgres/postgres_stream.hpp"
#include "store/sql/sql_store.hpp"
#include "topology/resolve.hpp"
#include "topology/schema.hpp"

namespace spillway::store::postgres {
namespace {

constexpr std::size_t most_connections = 4;

void declare(const Topology& topology, Connection& connection, const Wait& wait) {
  sql::Value::Texts names, formats;
  sql::Value::Integers sizes;
  for (const auto& [name, spec] : topology.streams) {
    if (topology::is_job_stream(name)) continue;
    names.emplace_back(name);
    formats.emplace_back(topology::choices(spec.format).at(static_cast<std::size_t>(spec.format)));
    sizes.push_back(static_cast<std::int64_t>(spec.max_event_size));
  }
  connection.run(
      "INSERT INTO spillway.declared SELECT convert_from(a, 'UTF8'), convert_from(b, 'UTF8'), c "
      "FROM unnest($1, $2, $3) given (a, b, c) EXCEPT TABLE spillway.declared ORDER BY 1 "
      "ON CONFLICT (stream) DO UPDATE SET format = excluded.format, max_size = excluded.max_size",
      {names, formats, sizes}, wait);
}

class PostgresStore final : public sql::SqlStore {
 public:
  PostgresStore(const Topology& topology, Patience store_patience)
      : SqlStore{std::move(store_patience)},
        topology_{topology},
        pool_{Address{topology.database},
              most_connections,
              {std::clamp<Duration>(topology.lease / 3, std::chrono::seconds{2},
                                    std::chrono::seconds{10}),
               [this] { return is_hastened_ || patience().stop.stop_requested(); }},
              [this](Connection& connection, const Wait& wait) {
                declare(topology_, connection, wait);
              }} {}

  void declare_streams(const Topology& topology) override {
    pool_.alone([&](Connection& connection, const Wait& /*long*/) {
      declare(topology, connection, pool_.wait());
    });
  }

  void add_notices(std::span<const Notice> notices) override {
    const NoticeColumns columns{notices};
    pool_.write("SELECT spillway.add_notices($1, $2, $3, $4)",
                {columns.times, columns.kinds, columns.routes, columns.messages});
  }

  bool put_documents(std::span<const Document> documents, bool /*sync*/,
                     const Document* guard) override {
    sql::Value::Texts names, bodies;
    sql::Value::Integers expiries;
    for (const auto& [name, body, expires] : documents) {
      names.emplace_back(name);
      bodies.emplace_back(body);
      expiries.push_back(expires ? expires->time_since_epoch().count() : sql::Value::null_integer);
    }
    const Document none;
    const Document& expected = guard == nullptr ? none : *guard;
    return pool_.change("SELECT spillway.put_documents($1, $2, $3, $4, $5)",
                        {names, expiries, bodies, expected.name, expected.body}) == 1;
  }

  Fleet& fleet() override { return fleet_; }
  void hasten() override { is_hastened_ = true; }

  void back_up(const std::filesystem::path& folder, const TakeIn& take_in) override {
    export_data(pool_, topology_, folder, take_in);
  }

  void ring(const std::string& topic) override {
    try {
      if (topic == status_topic)
        pool_.read("UPDATE spillway.statuses SET wanted = true WHERE NOT wanted");
      pool_.read("SELECT pg_notify('spillway', $1)", {topic});
    } catch (const StoreError&) {
      return;  // A ring may be lost.
    }
  }

  Hold listen(Rung rung) override {
    return std::make_shared<Listener>(
        pool_, topology_.node, [this, rung = std::move(rung)](const std::string& topic) {
          topic == Listener::fleet_topic ? fleet_.renew_soon() : rung(topic);
        });
  }

 private:
  sql::Database& state() override { return pool_; }

  std::unique_ptr<StreamLog> open_stream(const std::string& name) override {
    return postgres::open_stream(pool_, name);
  }

  std::unique_ptr<RouteStore> open_route(const std::string& name) override {
    return postgres::open_route(owners_, name);
  }

  const Topology topology_;
  std::atomic<bool> is_hastened_ = false;
  Pool pool_;
  Owners owners_{pool_};
  PostgresFleet fleet_{topology_, owners_};
};

}  // namespace

std::unique_ptr<Store> open(const Topology& topology, Patience patience) {
  return std::make_unique<PostgresStore>(topology, std::move(patience));
}

}  // namespace spillway::store::postgres
