#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spillway::text {

/// `; did you mean 'X'?` for the choice nearest to `word`, or nothing if there is no choice.
std::string suggestion(std::string_view word, const std::vector<std::string>& choices);

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace spillway::text
