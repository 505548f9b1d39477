#pragma once

#include <memory>

#include "store/sqlite/recent_chunks.hpp"
#include "store/store.hpp"

namespace spillway::store::sqlite {

/// A stream in a database file of its own, so that it is locked apart from all else.
std::unique_ptr<StreamLog> open_stream(Store& store, RecentChunks& recent,
                                       const std::filesystem::path& folder,
                                       const std::string& name);

}  // namespace spillway::store::sqlite
