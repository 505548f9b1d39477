#include "store/postgres/postgres_fleet.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::store::postgres {

namespace {

/// A node that ran under a lock which is now free is known to be dead.
std::string home_of(const system::LockFile& lock) {
  struct stat file {};
  ::fstat(lock.fd(), &file);
  return fmt::format("{} {} {}", system::read_file("/proc/sys/kernel/random/boot_id", 36),
                     file.st_dev, file.st_ino);
}

bool has_died_here(const std::filesystem::path& lock_path, std::string_view home) {
  if (::access(lock_path.c_str(), W_OK) != 0) return false;
  const system::LockFile lock{lock_path};
  return home_of(lock) == home && !lock.is_held_elsewhere();
}

}  // namespace

PostgresFleet::PostgresFleet(const Topology& topology, Owners& owners)
    : node_{topology.node},
      lease_{topology.lease},
      folder_{topology::data_folder(topology)},
      owners_{owners},
      own_pool_{pool_.address(), 1, {std::min(pool_.wait().silence, lease_ / 3), [this] {
                                       watch_clock();
                                       return pool_.wait().is_hurried();
                                     }}} {}

Hold PostgresFleet::join(const std::string& remark, Rung rung, Tell tell) {
  system::LockFile lock{lock_path_of(node_)};
  const bool is_alone_here = lock.lock(system::Deadline{system::LockFile::dying_holder});
  home_ = home_of(lock);
  if (!is_alone_here) {
    throw Error{
        fmt::format("another runtime on this machine is already node {}; give this one a "
                    "name of its own, with --node",
                    node_)};
  }
  description_ = describe_process(node_, remark);
  rung_ = std::move(rung);
  tell_ = std::move(tell);
  begin_session();
  renew();
  lock_ = std::move(lock);
  thread_ = std::jthread{[this](const std::stop_token& stop) { keep_lease(stop); }};
  return {this, [](PostgresFleet* fleet) { fleet->leave(); }};
}

std::filesystem::path PostgresFleet::lock_path_of(const std::string& node) const {
  return topology::node_folder(folder_, node) / "runtime.lock";
}

void PostgresFleet::begin_session() {
  for (std::uint64_t seen = 0;;) {
    const auto asked = system::steady_now();
    auto row = own_pool_.write("SELECT * FROM spillway.join_fleet($1, $2, $3, $4, $5, $6)",
                               {node_, home_, description_, lease_, clock_.patience(), seen});
    row.next();
    if (row.number(0) != 0) {
      judges_from_ = std::max(judges_from_, asked + clock_.patience());
      const std::lock_guard lock{mutex_};
      standing_.session = row.number(0);
      return clock_.renew(asked);
    }
    if (std::exchange(seen, row.number(2)) != 0) {
      throw Error{
          fmt::format("another runtime is already node {} in {} ({}); give this one a name "
                      "of its own, with --node",
                      node_, pool_.address().name, row.bytes(1))};
    }
    // If it is alive, it renews its lease meanwhile.
    for (system::Deadline deadline{Duration{row.number(3)}}; deadline.pause();) {
      if (pool_.wait().is_hurried()) throw StoreBusy{"an earlier node " + node_ + " may be alive"};
    }
  }
}

bool PostgresFleet::renew() {
  const system::Moment asked;
  const auto led = owners_.take_doubt();
  const auto names = led ? sql::Value::Texts(led->begin(), led->end()) : sql::Value::Texts{};
  std::optional<Result> rows;
  try {
    rows = own_pool_.write("SELECT * FROM spillway.renew($1, $2, $3, $4)",
                           {standing().session, is_leaving_.load(), asked.steady >= judges_from_,
                            led ? sql::Value{names} : sql::Value{}});
  } catch (const StoreError&) {
    if (led) owners_.doubt();
    throw;
  }
  if (!rows->next()) return false;
  const Time store_epoch = rows->time(0) - asked.steady.time_since_epoch();
  const bool was_quick = system::steady_now() - asked.steady < std::chrono::milliseconds{20};
  clock_.renew(asked.steady);
  watch_clock();

  rows->next();
  core::Roster roster{.newest = rows->number(0)};
  while (rows->next() && rows->is_null(1)) roster.live.push_back(rows->number(0));
  std::unique_lock lock{mutex_};
  // A slow answer makes the store's clock seem ahead.
  if (was_quick || standing_.store_epoch == Time{} || store_epoch < standing_.store_epoch) {
    standing_.store_epoch = store_epoch;
  }
  const bool has_changed = roster != *standing_.roster;
  if (has_changed) standing_.roster = std::make_shared<core::Roster>(std::move(roster));
  lock.unlock();
  if (has_changed) rung_(standing_topic);
  for (; !rows->is_past_end(); rows->next()) {
    if (rows->bytes(1) == status_due_topic) is_status_wanted_ = true;
    rung_(rows->text(1));
  }
  return true;
}

void PostgresFleet::keep_lease(const std::stop_token& stop) {
  system::block_signals();
  const std::stop_callback on_stop{stop, [this] { wakeup_.signal(); }};
  std::string refusal;
  for (auto next = system::steady_now() + clock_.beat();
       wakeup_.wait(next), !stop.stop_requested();) {
    next = system::steady_now() + clock_.beat();
    watch_clock();
    const bool had_lapsed = clock_.read().has_lapsed;
    try {
      if (!renew()) {
        clock_.revoke();
        watch_clock();
        begin_session();
        tell_("lease_lost", "this node's claims went to others while it was silent; it joins anew");
        next = {};
      } else if (had_lapsed) {
        tell_("lease_renewed", "this node takes work again");
        rung_(standing_topic);
      }
    } catch (const StoreError&) {
      // The other nodes may have been cut off too, and get time to come back. Actors tell of it.
      judges_from_ = system::steady_now() + lease_ / 2 + clock_.beat();
    } catch (const Error& error) {
      if (std::exchange(refusal, error.what()) != refusal) tell_("name_taken", refusal);
    }
  }
}

void PostgresFleet::watch_clock() {
  const auto lapses = clock_.read().lapses;
  if (std::exchange(lapses_told_, lapses) == lapses) return;
  rung_(lapse_topic);
  rung_(standing_topic);
  tell_("lease_lapsed",
        fmt::format("this node could not renew its lease of {}, so it stops its attempts, at no "
                    "cost to their events",
                    text::format_duration(lease_)));
}

void PostgresFleet::announce_leaving() {
  is_leaving_ = true;
  renew_soon();
}

void PostgresFleet::leave() noexcept {
  thread_ = {};
  try {
    own_pool_.write("SELECT spillway.leave_fleet($1)", {standing().session});
  } catch (const std::exception& error) {
    tell_("lease_kept", std::string{"other nodes must wait out its lease: "} + error.what());
  }
  lock_.reset();
}

Standing PostgresFleet::standing() {
  // In this order, a lease that is renewed is never taken for the session before it.
  const auto [has_lapsed, lapses] = clock_.read();
  const std::lock_guard lock{mutex_};
  return {standing_.session, has_lapsed, lapses, standing_.roster, standing_.store_epoch};
}

std::vector<Node> PostgresFleet::nodes() {
  return pool_.all(
      "SELECT node, description, status, session, ended, spillway.clock() - renewed > patience, "
      "home "
      "FROM spillway.nodes LEFT JOIN spillway.statuses USING (node) ORDER BY node",
      {}, [&](const sql::Row& row) {
        Node node{row.text(0), Node::State::gone, row.text(1), row.text(2), row.number(3)};
        if (row.number(4) != 0) return node;
        const bool is_silent =
            row.number(5) != 0 || has_died_here(lock_path_of(node.name), row.bytes(6));
        node.state = is_silent ? Node::State::silent : Node::State::live;
        return node;
      });
}

void PostgresFleet::put_status(const std::string& body) {
  pool_.write(
      "UPDATE spillway.statuses SET wanted = false, status = $1 "
      "WHERE node = (SELECT node FROM spillway.nodes WHERE session = $2)",
      {body, standing().session});
}

std::unique_ptr<Ownership> PostgresFleet::try_to_lead(const std::string& route,
                                                      const std::string& team) {
  const Standing now = standing();
  return now.has_lapsed ? nullptr : owners_.try_own(route, now.session, team);
}

std::vector<Mail> PostgresFleet::exchange(const Exchange& exchange) {
  // A bulletin that is sent twice is applied once.
  auto rows = pool_.read(
      "SELECT * FROM spillway.exchange_mail($1, $2, $3, $4, $5, $6)",
      {exchange.route, exchange.session, exchange.read_through, exchange.as_lead,
       sql::Value::Texts(exchange.to_lead.begin(), exchange.to_lead.end()), letters_at_once});
  std::vector<Mail> letters;
  while (rows.next()) letters.push_back({rows.number(0), rows.number(1), rows.text(2)});
  return letters;
}

}  // namespace spillway::store::postgres
