#pragma once

#include <random>
#include <unordered_map>

#include "core/blame.hpp"
#include "core/route_parts.hpp"

namespace spillway::core {

/// Decides what each ending of an attempt means for its event.
class Judge {
 public:
  Judge(RouteParts& parts, std::uint64_t seed) : parts_{parts}, random_{seed} {}

  /// The report is of the worker in `slot`.
  void hear(const Report& report, std::uint32_t slot, Now now);

  /// Takes over a claim that an earlier owner of the route made. Its attempt may still be running.
  void inherit(Entry& entry);

  /// Ends claims whose runtime has died, and puts their events first. `scene` is what else was
  /// claimed there.
  void orphan(const std::vector<Entry*>& entries, CrashScene scene, Now now);

 private:
  Entry* claim_of(const Ticket& ticket, std::uint32_t slot);
  /// Ends the entry's claim. True if it was an outage's probe.
  bool release(Entry& entry);
  void postpone(std::uint32_t slot, Duration delay);
  void succeed(Entry& entry, std::string_view output);
  void judge(Entry& entry, const Trouble& trouble, bool probe);
  void count(const Entry& entry, const Trouble& trouble);
  void fail(Entry& entry, const Trouble& trouble, bool probe);
  void snooze(Entry& entry, const Trouble& trouble);
  void throttle(Entry& entry, const Trouble& trouble);
  /// True if the entry has orphans left.
  bool spend_orphan(Entry& entry, const Attempt& attempt);
  History& record(Entry& entry, const Trouble& trouble);
  void put_back(Entry& entry);
  void tell(const char* kind, const Entry& entry, const std::string& what);

  RouteParts& parts_;
  std::mt19937_64 random_;
  Now now_;
  std::unordered_map<Position, Entry*> inherited_;
};

}  // namespace spillway::core
