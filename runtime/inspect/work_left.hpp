#pragma once

#include <set>
#include <string>

#include "store/store.hpp"

namespace spillway::inspect {

struct WorkLeft {
  std::string what;  ///< Empty if there is none.
  bool is_endless_outage = false;
  bool is_all_damaged = false;  ///< Nothing is left but streams that cannot be read.
};

/// What a runtime still has to do, as far as the store can tell. Only for the `troubled`
/// routes does it pay to see whether their next event can be read.
WorkLeft work_left(store::Store& store, const Topology& topology,
                   const std::set<std::string>& troubled = {});

}  // namespace spillway::inspect
