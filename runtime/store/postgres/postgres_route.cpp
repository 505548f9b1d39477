#include "store/postgres/postgres_route.hpp"

#include <fmt/format.h>

#include <deque>

#include "store/sql/sql_route.hpp"

namespace spillway::store::postgres {
namespace {

/// A table's worth of numbers and texts, in the order that `commit_route` reads them.
struct Columns {
  sql::Value::Integers numbers;
  sql::Value::Texts texts;
  std::deque<std::string> histories;

  template <class... Numbers>
  void add_numbers(Numbers... more) {
    (numbers.push_back(std::get<std::int64_t>(sql::Value{more}.held)), ...);
  }

  void add_event(const core::Row& row, std::string_view third) {
    const auto history = sql::history_bytes(row);
    texts.insert(texts.end(),
                 {row.key, history ? histories.emplace_back(*history) : std::string_view{}, third,
                  row.data});
    add_numbers(row.position, row.published);
  }
};

sql::Value::Integers integers_of(const std::vector<std::uint64_t>& numbers) {
  return {numbers.begin(), numbers.end()};
}

const char* name_of(core::Laning laning) {
  if (laning == core::Laning::single) return "single";
  return laning == core::Laning::ordered_keys ? "keys" : "none";
}

class PostgresOwnership final : public Ownership {
 public:
  PostgresOwnership(Owners& owners, std::string route, std::uint64_t epoch)
      : owners_{owners}, route_{std::move(route)}, epoch_{epoch} {}
  ~PostgresOwnership() override { owners_.release(route_, epoch_); }

  void commit(const Commit& commit) override {
    const core::Changes& changes = commit.changes;
    Columns rows, dead, gates, tempos, parcels, targets, replies, mail;
    for (const core::Row& row : changes.put) {
      rows.add_event(row, row.lane ? *row.lane : std::string_view{});
      rows.add_numbers(row.due, row.tempo());
    }
    for (const core::DeadRow& letter : changes.put_dead) {
      dead.add_event(letter.row, letter.error);
      dead.add_numbers(letter.reason, letter.died);
    }
    for (const auto& [lane, gate] : changes.gates) {
      gates.texts.emplace_back(lane);
      gates.add_numbers(gate ? gate->due : Time{});
      tempos.add_numbers(gate ? static_cast<int>(gate->tempo) : -1);
    }
    for (const Parcel& parcel : commit.parcels) {
      parcels.add_numbers(parcel.stamp);
      parcels.texts.emplace_back(parcel.packed);
      targets.texts.emplace_back(parcel.stream);
    }
    for (const Letter& reply : commit.replies) {
      replies.add_numbers(reply.id);
      replies.texts.emplace_back(reply.body);
    }
    for (const Mail& letter : commit.mail) {
      mail.add_numbers(letter.session);
      mail.texts.emplace_back(letter.body);
    }
    const NoticeColumns notices{changes.notices};
    call(
        "SELECT spillway.commit_route($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, "
        "$15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29)",
        // clang-format off
        {route_, epoch_, ++serial_, commit.stamp, core::encode(*commit.progress),
         rows.numbers, rows.texts, integers_of(changes.erase),
         dead.numbers, dead.texts, integers_of(changes.erase_dead),
         gates.texts, gates.numbers, tempos.numbers,
         parcels.numbers, targets.texts, parcels.texts,
         replies.numbers, replies.texts, mail.numbers, mail.texts, integers_of(commit.read_mail),
         notices.times, notices.kinds, notices.routes, notices.messages,
         commit.discard_from, commit.hurry,
         commit.relane ? sql::Value{name_of(commit.progress->laning)} : sql::Value{}},
        // clang-format on
        commit.hurry || commit.relane);
  }

  void rename(const std::string& name) override { move_to(name); }
  void forget() override { move_to({}); }

 private:
  void move_to(const sql::Value& name) {
    call("SELECT spillway.move_route($1, $2, $3, $4)", {route_, epoch_, ++serial_, name}, true);
  }

  void call(const char* sql, const sql::Values& values, bool is_slow) {
    if (owners_.pool().write(sql, values, is_slow).scalar() == 0) {
      throw OwnershipLost{fmt::format("route {} has a newer owner", route_)};
    }
  }

  Owners& owners_;
  std::string route_;
  std::uint64_t epoch_;
  std::uint64_t serial_ = 0;
};

class PostgresRoute final : public sql::SqlRoute {
 public:
  PostgresRoute(Owners& owners, std::string route)
      : SqlRoute{owners.pool(), std::move(route)}, owners_{owners} {}

  std::unique_ptr<Ownership> try_own() override { return owners_.try_own(name(), 0, std::nullopt); }

  std::vector<LaneGate> gates_of(std::span<const std::string> lanes) override {
    return owners_.pool().all(
        "SELECT lane, due, tempo FROM spillway.gates WHERE route = $1 AND lane = ANY ($2)",
        {name(), sql::Value::Texts(lanes.begin(), lanes.end())}, gate_of);
  }

 private:
  Owners& owners_;
};

}  // namespace

std::unique_ptr<Ownership> Owners::try_own(const std::string& route, std::uint64_t session,
                                           const std::optional<std::string>& team) {
  if (const std::lock_guard lock{mutex_}; !held_.insert(route).second) return nullptr;
  std::uint64_t epoch = 0;
  try {
    epoch = pool_.write("SELECT spillway.own_route($1, $2, $3)", {route, session, team}).scalar();
  } catch (const StoreError&) {
    release(route, 0);
    doubt();
    throw;
  }
  if (epoch != 0) return std::make_unique<PostgresOwnership>(*this, route, epoch);
  release(route, 0);
  return nullptr;
}

void Owners::release(const std::string& route, std::uint64_t epoch) noexcept {
  bool has_failed = false;
  try {
    if (epoch != 0) pool_.write("SELECT spillway.release_route($1, $2)", {route, epoch});
  } catch (const std::exception&) {
    has_failed = true;
  }
  const std::lock_guard lock{mutex_};
  held_.erase(route);
  is_in_doubt_ = is_in_doubt_ || has_failed;
}

void Owners::doubt() {
  const std::lock_guard lock{mutex_};
  is_in_doubt_ = true;
}

std::optional<std::set<std::string>> Owners::take_doubt() {
  const std::lock_guard lock{mutex_};
  return std::exchange(is_in_doubt_, false) ? std::optional{held_} : std::nullopt;
}

std::unique_ptr<RouteStore> open_route(Owners& owners, const std::string& name) {
  return std::make_unique<PostgresRoute>(owners, name);
}

NoticeColumns::NoticeColumns(std::span<const Notice> notices) {
  for (const Notice& notice : notices) {
    times.push_back(notice.time.time_since_epoch().count());
    kinds.emplace_back(notice.kind);
    routes.emplace_back(notice.route);
    messages.emplace_back(notice.message);
  }
}

}  // namespace spillway::store::postgres
