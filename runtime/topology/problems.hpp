#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace spillway::topology {

struct Place {
  int line = 0;  ///< From 1; 0 if the topology has no file.
  int column = 0;
};

/// Collects everything that is wrong with a topology. A path is like `routes.fetch.timeout`.
class Problems {
 public:
  explicit Problems(std::string file) : file_{std::move(file)} {}

  void locate(const std::string& path, Place place) { places_.try_emplace(path, place); }
  [[nodiscard]] bool is_written(const std::string& path) const { return places_.contains(path); }

  void add(Place place, const std::string& path, const std::string& message);
  /// At the path's place, or at that of its nearest ancestor. Only a path's first problem counts.
  void add(const std::string& path, const std::string& message);

  /// Throws TopologyError if there are any.
  void raise();

 private:
  struct Problem {
    Place place;
    std::string text;
  };

  std::string file_;
  std::map<std::string, Place> places_;
  std::set<std::string> faulty_paths_;
  std::vector<Problem> problems_;
};

}  // namespace spillway::topology
