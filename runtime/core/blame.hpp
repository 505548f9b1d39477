#pragma once

#include "core/progress.hpp"

// Who pays for a death. One suspect is charged; several run again apart until one is left.
namespace spillway::core {

/// After this many crashes of the runtime, an event runs with no other suspect in the process.
/// One crash is usually nobody's fault, so its events run again together.
inline constexpr std::uint8_t crashes_before_isolation = 2;

/// What was claimed when a runtime crashed, over all its routes.
struct CrashScene {
  std::uint64_t claimed = 0;
  std::uint64_t suspected_before = 0;

  void add(const Mark& mark, std::uint64_t count);
  /// Of one session, or of all.
  void add(const Progress& progress, std::optional<std::uint64_t> session = {});
};
inline auto members(CrashScene& s) { return std::tie(s.claimed, s.suspected_before); }

/// Marks an event that was claimed when its runtime died. True if it must pay for that.
bool blame_crash(Mark& mark, const CrashScene& scene);

/// Marks an event that shared a failure with `suspects - 1` others. A failed batch is halved. A
/// death or a timeout costs too much to repeat, so each of its suspects runs by itself.
void blame_shared(Mark& mark, Ending ending, std::uint32_t suspects, const Policy& policy);

}  // namespace spillway::core
