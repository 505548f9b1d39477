#pragma once

#include <cstdint>
#include <limits>

#include "spillway/time.hpp"

namespace spillway::core {

/// An event's place in its stream, from 1.
using Offset = std::uint64_t;

/// An event's place in a route. A cursor that moves back begins a new generation, so positions only
/// grow, and a replayed offset never meets a row that the route still keeps.
using Position = std::uint64_t;

inline constexpr unsigned offset_bits = 44;
inline constexpr Position no_position = std::numeric_limits<std::int64_t>::max();

constexpr Position position_of(std::uint32_t generation, Offset offset) {
  return (Position{generation} << offset_bits) | offset;
}
constexpr Offset offset_of(Position position) {
  return position & ((Offset{1} << offset_bits) - 1);
}

inline constexpr Time never = Time::max();

/// The present, on each clock that a route needs.
struct Now {
  Time route;            ///< Never steps. Budgets and due times are on this clock.
  Time wall;             ///< What people and publishers see.
  Duration wall_step{};  ///< How far the wall clock has jumped ahead while this owner watched.
};

}  // namespace spillway::core
