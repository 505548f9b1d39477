#include "core/blame.hpp"

#include <algorithm>

namespace spillway::core {

void CrashScene::add(const Mark& mark, std::uint64_t count) {
  claimed += count;
  if (mark.crashes > 0) suspected_before += count;
}

void CrashScene::add(const Progress& progress, std::optional<std::uint64_t> session) {
  progress.each_claim([&](const Span& span) {
    const auto is_its = [&](const Seat& seat) {
      return seat.session == session && seat.has(span.mark.worker.value());
    };
    if (!session || std::any_of(progress.seats.begin(), progress.seats.end(), is_its))
      add(span.mark, span.count);
  });
}

bool blame_crash(Mark& mark, const CrashScene& scene) {
  const bool was_isolated = scene.suspected_before == 1 && mark.crashes >= crashes_before_isolation;
  mark.crashes = std::min<std::uint8_t>(mark.crashes + 1, crashes_before_isolation);
  return scene.claimed == 1 || was_isolated;
}

void blame_shared(Mark& mark, Ending ending, std::uint32_t suspects, const Policy& policy) {
  if (ending == Ending::failed || ending == Ending::rejected) {
    mark.batch_limit = (suspects + 1) / 2;
  } else {
    mark.batch_limit = 1;
    mark.alone = policy.attempts_per_worker > 1;
  }
}

}  // namespace spillway::core
