#pragma once

#include "store/store.hpp"

namespace spillway::store::sqlite {

/// Copies a data folder as it is at one instant. `target` appears only once it is whole.
void copy_data(const std::filesystem::path& source, const std::filesystem::path& target,
               const Patience& patience);

}  // namespace spillway::store::sqlite
