#include "topology/problems.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "spillway/error.hpp"
#include "text/escape.hpp"

namespace spillway::topology {

void Problems::add(Place place, const std::string& path, const std::string& message) {
  faulty_paths_.insert(path);
  problems_.push_back({place, path.empty() ? message : path + ": " + message});
}

void Problems::add(const std::string& path, const std::string& message) {
  if (faulty_paths_.contains(path)) return;
  std::string known = path;
  while (!known.empty() && !places_.contains(known)) {
    const auto dot = known.rfind('.');
    known.resize(dot == std::string::npos ? 0 : dot);
  }
  const auto at = places_.find(known);
  add(at == places_.end() ? Place{} : at->second, path, message);
}

void Problems::raise() {
  if (problems_.empty()) return;
  constexpr std::size_t most_shown = 100;
  std::stable_sort(problems_.begin(), problems_.end(),
                   [](const auto& a, const auto& b) { return a.place.line < b.place.line; });
  std::vector<std::string> lines;
  for (const auto& [place, text] : problems_) {
    if (lines.size() == most_shown) {
      lines.push_back(fmt::format("and {} more", problems_.size() - most_shown));
      break;
    }
    const auto where = place.line == 0 ? "" : fmt::format(":{}:{}", place.line, place.column);
    lines.push_back(text::excerpt(fmt::format("{}{}: {}", file_, where, text), 1000));
  }
  throw TopologyError{fmt::format("{}", fmt::join(lines, "\n"))};
}

}  // namespace spillway::topology
