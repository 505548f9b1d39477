#pragma once

#include <functional>
#include <set>
#include <string>
#include <unordered_map>

#include "core/ledger.hpp"
#include "core/ready_queues.hpp"

namespace spillway::core {

/// The events of one key, in order. Some are in memory and some may be rows that are not.
struct Lane {
  explicit Lane(std::pmr::memory_resource* memory) : entries{memory} {}

  std::string_view name;
  std::pmr::list<Entry*> entries;
  std::uint32_t out = 0;               ///< How many of them are ready or in flight.
  Position unread_from = no_position;  ///< No row that is not in memory comes before this.
  std::optional<Gate> sleep;           ///< Set while its first event must wait.
  bool gated = false;                  ///< The store has a gate for it.
  Position broken_from = no_position;  ///< It came back, so later ones in flight are void.
};

/// The key gate: lets each lane's first event go, and holds the rest, on disk if memory is short.
/// An event with no lane passes straight through.
class Lanes {
 public:
  Lanes(const Policy& policy, Window& window, Ledger& ledger, ReadyQueues& ready);

  /// The lane of an event with this key, if it has one.
  [[nodiscard]] std::optional<std::string_view> name_for(std::string_view key) const;
  [[nodiscard]] bool is_loaded(std::string_view name) const { return lanes_.contains(name); }
  [[nodiscard]] std::size_t count() const { return lanes_.size(); }

  /// Tells of a stored gate. It must come before any event of that lane does.
  void load_gate(std::string_view name, const Gate& gate, Time now);

  /// A new entry. One that is in flight already only takes its place.
  void arrive(Entry& entry, Time now);

  /// The lanes whose next event is a row that is not in memory.
  [[nodiscard]] const std::set<std::string, std::less<>>& hungry() const { return hungry_; }
  [[nodiscard]] Position unread_from(std::string_view name) const;
  /// The lane's rows before `unread_from` have arrived.
  void fed(const std::string& name, Position unread_from, Time now);

  /// A ready entry went to a worker.
  void started(Entry& entry, Time now);
  /// The entry after `entry` in an ordered lane, if it could go to the same worker now.
  [[nodiscard]] Entry* follower(const Entry& entry) const;
  /// Whether an earlier event of its lane came back, so that it must run again after that one.
  [[nodiscard]] static bool is_overtaken(const Entry& entry) {
    return entry.lane != nullptr && entry.position > entry.lane->broken_from;
  }

  // What can become of an entry that is out.
  void leave(Entry& entry, Time now);
  void put_back(Entry& entry, Time now);
  void retry_at(Entry& entry, Time due, Time now);
  /// Its key is at a limit until then, or until `unblock` if that is `never`.
  void block(Entry& entry, Time until);

  /// Writes an entry's row, and leaves it where it is.
  void store(Entry& entry);
  /// Makes a dead letter's row live again.
  void revive(Row row, Time now);

  /// Lets a waiting entry out of turn, so that it can leave.
  void pull_out(Entry& entry);
  /// Every lane and entry that waits for a time is due now.
  void hurry(Time now);
  void unblock(Time now);
  void wake(Time now);
  [[nodiscard]] Time next_wake() const {
    return sleepers_.empty() ? never : sleepers_.begin()->first;
  }

  /// Moves what waits behind a key out of memory. Lanes that are moving and have no rows yet are
  /// spared, unless `all`. False if it stopped at what one commit should hold.
  bool park(bool all);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  [[nodiscard]] bool is_ordered() const { return policy_.order != Order::none; }
  Lane& lane_named(std::string_view name);
  void advance(Lane& lane, Time now);
  void sleep(Lane& lane, const Gate& gate);
  void rouse(Lane& lane);
  void store_in(Lane& lane, Entry& entry);
  void evict(Lane& lane, Entry& entry);
  void unlink(Entry& entry);
  void unload(Lane& lane);

  const Policy& policy_;
  Window& window_;
  Ledger& ledger_;
  ReadyQueues& ready_;
  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<std::string, Lane, Hash, std::equal_to<>> lanes_{&memory_};
  std::set<std::pair<Time, std::string_view>> sleepers_;
  std::set<std::string, std::less<>> hungry_;
};

}  // namespace spillway::core
