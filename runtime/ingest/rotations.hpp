#pragma once

#include <vector>

#include "ingest/file_position.hpp"

namespace spillway::ingest {

/// A followed file's rotations, oldest first, and last the file itself if it exists. They are the
/// files beside it that have its name and then a number, a date or `.old`, or that have `inode` or
/// a name like that file's.
std::vector<FileInfo> list_rotations(const std::filesystem::path& path, std::uint64_t inode);

}  // namespace spillway::ingest
