#pragma once

#include "store/postgres/pool.hpp"

namespace spillway::store::postgres {

/// Makes a data folder of the database as it is at one instant.
void export_data(Pool& pool, const Topology& topology, const std::filesystem::path& folder,
                 const TakeIn& take_in);

}  // namespace spillway::store::postgres
