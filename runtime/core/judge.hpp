#pragma once

#include <random>

#include "core/route_parts.hpp"

namespace spillway::core {

/// Decides what each ending of an attempt means for its event.
class Judge {
 public:
  Judge(RouteParts& parts, std::uint64_t seed) : parts_{parts}, random_{seed} {}

  void hear(const Report& report, Now now);

  /// Charges an entry for the crash of the runtime. False if that was its last orphan.
  bool charge_crash(Entry& entry, Now now);

 private:
  /// Ends the entry's claim. True if it was an outage's probe.
  bool release(Entry& entry);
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
};

}  // namespace spillway::core
