#pragma once

#include "store/postgres/pool.hpp"

namespace spillway::store::postgres {

std::unique_ptr<StreamLog> open_stream(Pool& pool, const std::string& name);

}  // namespace spillway::store::postgres
