#pragma once

#include <map>
#include <string>
#include <vector>

#include "spillway/records.hpp"

namespace spillway::inspect {

/// Groups dead letters whose errors differ only in ids, long numbers, paths and the like.
class DeadSummary {
 public:
  struct Group {
    std::string route;
    Reason reason = Reason::attempts;
    std::string error;
    std::uint64_t count = 0;
    Time newest;
    std::string example;

    [[nodiscard]] std::string to_json() const;
  };

  void add(const DeadLetter& letter);
  /// The largest first.
  [[nodiscard]] std::vector<Group> groups() const;

 private:
  std::map<std::tuple<std::string, Reason, std::string>, Group> groups_;
};

}  // namespace spillway::inspect
