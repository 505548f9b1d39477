#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/progress.hpp"

// Tells whether a stream is still the one that a route has read.
namespace spillway::core {

/// Adds newer landmarks, and thins the older ones so that their gaps grow with their age.
void remember(std::vector<Landmark>& landmarks, std::span<const Landmark> newer);

/// The last offset known to be unchanged, if anything that the route has read was replaced.
/// `stamp_of` gives the stamp of the chunk that ends at an offset from `first_kept` on.
std::optional<Offset> find_divergence(
    std::span<const Landmark> landmarks, Offset first_kept,
    const std::function<std::optional<std::uint64_t>(Offset)>& stamp_of);

}  // namespace spillway::core
