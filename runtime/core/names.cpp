#include <array>

#include "spillway/records.hpp"

namespace spillway {

const char* name_of(Ending ending) {
  constexpr std::array names{"done",     "failed",  "timeout",   "idle_timeout", "rejected",
                             "orphaned", "snoozed", "throttled", "interrupted"};
  return names.at(static_cast<std::size_t>(ending));
}

const char* name_of(Reason reason) {
  constexpr std::array names{"attempts", "age", "orphans", "rejected", "expired", "unreadable"};
  return names.at(static_cast<std::size_t>(reason));
}

}  // namespace spillway
