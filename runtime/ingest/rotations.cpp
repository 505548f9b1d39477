#include "ingest/rotations.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

namespace spillway::ingest {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether `name` is the followed file's, a separator, and then a number, a date or `old`.
bool has_rotation_suffix(std::string_view name, std::string_view followed) {
  if (!name.starts_with(followed) || name.size() < followed.size() + 2) return false;
  const auto suffix = name.substr(followed.size() + 1);
  const bool separated =
      std::string_view{".-_"}.find(name[followed.size()]) != std::string_view::npos;
  return separated && (is_digit(suffix[0]) || suffix == "old");
}

/// What `name` has after the start that it shares with `followed`, from its first digit on.
std::string numbering_of(const std::string& name, const std::string& followed) {
  const auto own = std::mismatch(name.begin(), name.end(), followed.begin(), followed.end()).first;
  return {std::find_if(own, name.end(), is_digit), name.end()};
}

/// Equal for names that differ only in their numbering, and in being compressed.
std::string shape_of(const FileInfo& file, const std::string& followed) {
  const std::string name = file.is_compressed() ? file.path.stem() : file.path.filename();
  const auto numbering = numbering_of(name, followed);
  std::string shape = name.substr(0, name.size() - numbering.size());
  for (auto at = numbering.begin(); at != numbering.end();) {
    const auto digits = std::find_if_not(at, numbering.end(), is_digit) - at;
    // A counter grows in width, and a date does not.
    shape.append(digits < 4 ? 1 : digits, digits > 0 ? '/' : *at);
    at += std::max<std::ptrdiff_t>(digits, 1);
  }
  return shape;
}

bool shares_stem(const std::filesystem::path& file, const std::filesystem::path& followed) {
  return file.filename().native().starts_with(followed.stem().native());
}

std::vector<FileInfo> files_beside(const std::filesystem::path& path) {
  std::vector<FileInfo> files;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator{path.parent_path(), missing}) {
    struct stat status {};
    if (entry.path().filename() != path.filename() && ::lstat(entry.path().c_str(), &status) == 0 &&
        S_ISREG(status.st_mode)) {
      files.emplace_back(entry.path(), status);
    }
  }
  return files;
}

/// File times decide. They are coarse, so among equals a higher small number is older, and a later
/// date newer.
void sort_by_age(std::vector<FileInfo>& files, const std::string& followed) {
  const auto counter_of = [&](const FileInfo& file) {
    const long number =
        std::strtol(numbering_of(file.path.filename(), followed).c_str(), nullptr, 10);
    return number < 1900 ? number : 0;
  };
  std::sort(files.begin(), files.end(), [&](const FileInfo& a, const FileInfo& b) {
    if (counter_of(a) != counter_of(b)) return counter_of(a) < counter_of(b);
    return ::strverscmp(a.path.c_str(), b.path.c_str()) > 0;
  });
  // Compressing may give a file a new time, but it is no newer than a later date, or than a file
  // with a lower number that is not compressed yet.
  std::map<std::string, Time> latest_possible;
  for (FileInfo& file : files) {
    Time& latest = latest_possible.try_emplace(shape_of(file, followed), Time::max()).first->second;
    if (file.is_compressed()) file.modified = std::min(file.modified, latest);
    if (!file.is_compressed() || counter_of(file) == 0) latest = file.modified;
  }
  std::reverse(files.begin(), files.end());
  std::stable_sort(files.begin(), files.end(),
                   [](auto& a, auto& b) { return a.modified < b.modified; });
}

std::vector<FileInfo> scan(const std::filesystem::path& path, std::uint64_t inode) {
  const std::string followed = path.filename();
  auto files = files_beside(path);
  // `events-2.jsonl` may be another log, unless the followed file itself was given such a name.
  std::string known_shape;
  std::set<std::filesystem::path> names;
  for (const FileInfo& file : files) {
    if (file.inode == inode && shares_stem(file.path, path)) known_shape = shape_of(file, followed);
    names.insert(file.path.filename());
  }
  std::erase_if(files, [&](const FileInfo& file) {
    const bool is_being_compressed = file.is_compressed() && names.contains(file.path.stem());
    return is_being_compressed || !(has_rotation_suffix(file.path.filename().native(), followed) ||
                                    file.inode == inode || shape_of(file, followed) == known_shape);
  });
  sort_by_age(files, followed);
  if (auto current = look_at(path)) {
    std::erase_if(files, [&](const FileInfo& file) { return file.inode == current->inode; });
    files.push_back(*current);
  }
  return files;
}

}  // namespace

std::vector<FileInfo> list_rotations(const std::filesystem::path& path, std::uint64_t inode) {
  // A listing taken during a rotation can miss a file, or see one empty and a later one
  // written. Two that agree have not.
  const auto same = [](const FileInfo& a, const FileInfo& b) {
    return a.path == b.path && a.inode == b.inode && (a.size == 0) == (b.size == 0);
  };
  auto files = scan(path, inode);
  for (int tries = 0; tries < 1000; ++tries) {
    const auto before = std::exchange(files, scan(path, inode));
    if (std::equal(files.begin(), files.end(), before.begin(), before.end(), same)) return files;
  }
  throw Error{"the files beside " + path.string() + " never stop being renamed"};
}

}  // namespace spillway::ingest
