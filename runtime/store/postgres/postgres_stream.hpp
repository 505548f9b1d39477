#pragma once

#include "store/postgres/pool.hpp"

namespace spillway::store::postgres {

std::unique_ptr<StreamLog> open_stream(Pool& pool, const std::string& name);

/// Of the columns number, key, id, due and data.
Incoming incoming_of(const sql::Row& row);

}  // namespace spillway::store::postgres
