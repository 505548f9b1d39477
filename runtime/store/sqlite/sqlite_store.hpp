#pragma once

#include <set>

#include "store/store.hpp"

namespace spillway::store::sqlite {

std::unique_ptr<Store> open(const Topology& topology, Patience patience);

std::set<std::filesystem::path> databases_in(const std::filesystem::path& folder);

}  // namespace spillway::store::sqlite
