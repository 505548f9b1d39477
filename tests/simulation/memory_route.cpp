#include "simulation/memory_data.hpp"

namespace spillway::simulation {
namespace {

using core::Position;

void relane(MemoryData::Route& kept, core::Laning laning) {
  kept.gates.clear();
  for (auto& [position, row] : kept.rows) {
    row.lane.reset();
    if (laning == core::Laning::single) row.lane = "";
    if (laning == core::Laning::ordered_keys && !row.key.empty()) row.lane = row.key;
    if (!row.lane) continue;
    core::Tempo& tempo = kept.gates[*row.lane].tempo;
    tempo = std::max(tempo, row.tempo());
  }
}

void write_rows(MemoryData::Route& kept, const store::Commit& commit) {
  const core::Changes& changes = commit.changes;
  for (const auto position : changes.erase_dead) kept.dead.erase(position);
  for (const core::Row& row : changes.put) kept.rows[row.position] = row;
  for (const auto position : changes.erase) kept.rows.erase(position);
  for (const core::DeadRow& dead : changes.put_dead) kept.dead[dead.row.position] = dead;
  for (const auto& [lane, gate] : changes.gates) {
    gate ? void(kept.gates[lane] = *gate) : void(kept.gates.erase(lane));
  }
  if (commit.discard_from)
    kept.rows.erase(kept.rows.lower_bound(*commit.discard_from), kept.rows.end());
  if (commit.hurry) {
    for (auto& [position, row] : kept.rows) row.due = {};
    for (auto& [lane, gate] : kept.gates) gate.due = {};
  }
  if (commit.relane) relane(kept, commit.progress->laning);
}

class MemoryOwnership final : public store::Ownership {
 public:
  MemoryOwnership(Link& link, std::string name) : link_{link}, name_{std::move(name)} {}

  ~MemoryOwnership() override {
    try {
      link_.before();
    } catch (const StoreError&) {
      kept_.is_abandoned = kept_.is_abandoned || kept_.epoch == epoch_;
      if (kept_.owner != 0) return;  // A command's hold soon runs out by itself.
    }
    if (kept_.epoch != epoch_) return;
    kept_.owner.reset();
    link_.data.ring(store::lead_topic(name_), 0);
  }

  void commit(const store::Commit& commit) override {
    link_.before();
    const bool has_ended = kept_.owner != 0 && !data_.sessions.contains(kept_.owner.value_or(0));
    if (kept_.epoch != epoch_ || has_ended) throw store::OwnershipLost{"it has a newer owner"};
    if (std::exchange(kept_.stamp, commit.stamp) == commit.stamp && commit.stamp != 0) return;
    kept_.progress = core::encode(*commit.progress);
    kept_.touched = system::steady_now();
    write_rows(kept_, commit);
    for (const store::Parcel& parcel : commit.parcels) {
      kept_.outbox.emplace_back(parcel).sequence = ++data_.last_number;
    }
    for (const auto& [id, body] : commit.replies) {
      if (kept_.inbox.contains(id)) kept_.inbox[id].second = body;
    }
    for (const auto id : commit.read_mail)
      std::erase_if(kept_.mail, [&](auto& m) { return m.id == id; });
    for (const store::Mail& letter : commit.mail) {
      kept_.mail.emplace_back(letter).id = ++data_.last_number;
      data_.ring(store::mail_topic(name_), letter.session);
    }
    data_.on_commit(name_, commit);
    link_.after_write();
  }

  void rename(const std::string& /*name*/) override { throw std::logic_error{"not simulated"}; }
  void forget() override { throw std::logic_error{"not simulated"}; }

 private:
  Link& link_;
  std::string name_;
  MemoryData& data_ = link_.data;
  MemoryData::Route& kept_ = data_.routes[name_];
  const std::uint64_t epoch_ = kept_.epoch;
};

class MemoryRoute final : public store::RouteStore {
 public:
  MemoryRoute(Link& link, std::string name, std::function<bool(const MemoryData::Route&)> is_held)
      : link_{link}, name_{std::move(name)}, is_held_{std::move(is_held)} {}

  std::unique_ptr<store::Ownership> try_own() override {
    return is_held_(kept()) ? nullptr : take_route(link_, name_, 0);
  }

  std::optional<core::Progress> progress() override {
    const std::string& bytes = kept().progress;
    return bytes.empty() ? std::nullopt : std::optional{core::decode<core::Progress>(bytes)};
  }

  std::optional<core::Row> row(Position position) override {
    const auto at = kept().rows.find(position);
    return at == kept_.rows.end() ? std::nullopt : std::optional{at->second};
  }

  std::vector<store::DueRow> rows_by_due(core::Tempo tempo, std::size_t limit) override {
    std::vector<store::DueRow> found;
    for (const auto& [position, row] : kept().rows) {
      if (!row.lane && row.tempo() == tempo) found.push_back({position, row.due});
    }
    return earliest(std::move(found), limit, [](auto& row) { return row.due; });
  }

  std::vector<core::Row> lane_rows(const std::string& lane, Position from,
                                   std::size_t limit) override {
    return page(kept().rows, from, limit, [&](auto& row) { return row.lane == lane; });
  }

  std::vector<core::Row> rows_from(Position from, std::size_t limit) override {
    return page(kept().rows, from, limit, [](auto&) { return true; });
  }

  core::RowCounts count_rows_from(Position from) override {
    core::RowCounts counts;
    for (auto at = kept().rows.lower_bound(from); at != kept_.rows.end(); ++at) {
      ++counts.aside;
      counts.retrying += at->second.history ? 1 : 0;
    }
    return counts;
  }

  std::vector<store::LaneGate> gates_by_due(core::Tempo tempo, std::size_t limit) override {
    std::vector<store::LaneGate> found;
    for (const auto& [lane, gate] : kept().gates) {
      if (gate.tempo == tempo) found.push_back({lane, gate});
    }
    return earliest(std::move(found), limit, [](auto& lane) { return lane.gate.due; });
  }

  std::vector<store::LaneGate> gates_of(std::span<const std::string> lanes) override {
    std::vector<store::LaneGate> found;
    const auto& gates = kept().gates;
    for (const auto& lane : lanes) {
      if (gates.contains(lane)) found.push_back({lane, gates.at(lane)});
    }
    return found;
  }

  std::vector<core::DeadRow> dead_from(Position from, std::size_t limit) override {
    return page(kept().dead, from, limit, [](auto&) { return true; });
  }

  std::vector<store::Parcel> outbox() override { return kept().outbox; }

  void clear_outbox_through(std::uint64_t sequence) override {
    std::erase_if(kept().outbox, [&](auto& parcel) { return parcel.sequence <= sequence; });
  }

  std::uint64_t post(const std::string& body) override {
    kept().inbox[++link_.data.last_number].first = body;
    return link_.data.last_number;
  }

  std::optional<store::Letter> next_letter() override {
    for (const auto& [id, letter] : kept().inbox) {
      if (!letter.second) return store::Letter{id, letter.first};
    }
    return std::nullopt;
  }

  std::optional<std::string> reply_to(std::uint64_t id) override {
    return kept().inbox.contains(id) ? kept_.inbox[id].second : std::nullopt;
  }

  void withdraw(std::uint64_t id) override { kept().inbox.erase(id); }

 private:
  MemoryData::Route& kept() {
    link_.before();
    return kept_;
  }

  template <class Item, class DueOf>
  static std::vector<Item> earliest(std::vector<Item> items, std::size_t limit, DueOf due_of) {
    std::stable_sort(items.begin(), items.end(),
                     [&](auto& a, auto& b) { return due_of(a) < due_of(b); });
    items.resize(std::min(items.size(), limit));
    return items;
  }

  /// Pages are short, as those of large events are.
  template <class Item, class Wanted>
  static std::vector<Item> page(const std::map<Position, Item>& all, Position from,
                                std::size_t limit, Wanted is_wanted) {
    std::vector<Item> found;
    for (auto at = all.lower_bound(from); at != all.end() && found.size() < std::min(limit, 20UL);
         ++at) {
      if (is_wanted(at->second)) found.push_back(at->second);
    }
    return found;
  }

  Link& link_;
  std::string name_;
  std::function<bool(const MemoryData::Route&)> is_held_;
  MemoryData::Route& kept_ = link_.data.routes[name_];
};

}  // namespace

std::unique_ptr<store::RouteStore> open_route(
    Link& link, const std::string& name, std::function<bool(const MemoryData::Route&)> is_held) {
  return std::make_unique<MemoryRoute>(link, name, std::move(is_held));
}

std::unique_ptr<store::Ownership> take_route(Link& link, const std::string& name,
                                             std::uint64_t session) {
  MemoryData::Route& kept = link.data.routes[name];
  ++kept.epoch;
  kept.owner = session;
  kept.touched = system::steady_now();
  kept.is_abandoned = false;
  return std::make_unique<MemoryOwnership>(link, name);
}

}  // namespace spillway::simulation
