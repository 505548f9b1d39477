#include "inspect/dead_summary.hpp"

#include <algorithm>
#include <sstream>

namespace spillway::inspect {
namespace {

constexpr std::size_t most_groups = 1000;

/// Keeps words and short numbers, such as exit codes and HTTP statuses, and blanks out the rest.
std::string shape_of(const std::string& error) {
  std::string shape;
  std::istringstream words{error.substr(0, 400)};
  std::string before;
  for (std::string word; words >> word; before = word) {
    const auto digits =
        std::count_if(word.begin(), word.end(), [](char c) { return c >= '0' && c <= '9'; });
    const bool is_code = (digits == 3 || before == "code" || before == "signal") &&
                         word.size() <= static_cast<std::size_t>(digits) + 1;
    const bool varies = (digits > 0 && !is_code) || word.find('/') != std::string::npos;
    shape.append(shape.empty() ? "" : " ").append(varies ? "*" : word);
  }
  return shape;
}

}  // namespace

void DeadSummary::add(const DeadLetter& letter) {
  std::tuple key{letter.route, letter.reason, shape_of(letter.error)};
  if (groups_.size() >= most_groups && !groups_.contains(key)) std::get<2>(key) = "(other errors)";
  Group& group = groups_[key];
  if (group.count++ == 0)
    group = {letter.route, letter.reason, std::get<2>(key), 1, {}, letter.event};
  group.newest = std::max(group.newest, letter.time);
}

std::vector<DeadSummary::Group> DeadSummary::groups() const {
  std::vector<Group> groups;
  groups.reserve(groups_.size());
  for (const auto& [key, group] : groups_) groups.push_back(group);
  std::stable_sort(groups.begin(), groups.end(),
                   [](auto& a, auto& b) { return a.count > b.count; });
  return groups;
}

}  // namespace spillway::inspect
