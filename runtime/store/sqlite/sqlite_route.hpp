#pragma once

#include "store/sqlite/state_file.hpp"

namespace spillway::store::sqlite {

std::unique_ptr<RouteStore> open_route(StateFile& state, const std::string& name);

}  // namespace spillway::store::sqlite
