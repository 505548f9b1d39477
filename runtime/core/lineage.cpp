#include "core/lineage.hpp"

#include <algorithm>

namespace spillway::core {

void remember(std::vector<Landmark>& landmarks, std::span<const Landmark> newer) {
  for (const Landmark& landmark : newer) {
    if (landmarks.empty() || landmark.last > landmarks.back().last) landmarks.push_back(landmark);
  }
  constexpr std::size_t most = 32;
  while (landmarks.size() > most) {
    // Drop the one whose loss adds the least replay, in proportion to how far back it is.
    const auto cost = [&](std::size_t i) {
      return static_cast<double>(landmarks[i + 1].last - landmarks[i - 1].last) /
             static_cast<double>(landmarks.back().last - landmarks[i].last);
    };
    std::size_t cheapest = 1;
    for (std::size_t i = 2; i + 1 < landmarks.size(); ++i) {
      if (cost(i) < cost(cheapest)) cheapest = i;
    }
    landmarks.erase(landmarks.begin() + static_cast<std::ptrdiff_t>(cheapest));
  }
}

std::optional<Offset> find_divergence(
    std::span<const Landmark> landmarks, Offset first_kept,
    const std::function<std::optional<std::uint64_t>(Offset)>& stamp_of) {
  // If the newest is older than all that is kept, the route will read all of that in any case.
  if (landmarks.empty() || landmarks.back().last < first_kept) return std::nullopt;
  for (auto at = landmarks.rbegin(); at != landmarks.rend() && at->last >= first_kept; ++at) {
    if (stamp_of(at->last) != at->stamp) continue;
    return at == landmarks.rbegin() ? std::nullopt : std::optional{at->last};
  }
  return first_kept - 1;
}

}  // namespace spillway::core
