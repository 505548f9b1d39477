#include "core/blame.hpp"

#include <algorithm>

namespace spillway::core {

void CrashScene::add(const Progress& progress) {
  for (const auto* spans : {&progress.open, &progress.marked_rows}) {
    for (const Span& span : *spans) {
      if (!span.mark.worker) continue;
      claimed += span.count;
      if (span.mark.crashes > 0) suspected_before += span.count;
    }
  }
}

std::uint64_t blame_crash(Progress& progress, const CrashScene& scene) {
  std::uint64_t orphans = 0;
  for (auto* spans : {&progress.open, &progress.marked_rows}) {
    for (Span& span : *spans) {
      Mark& mark = span.mark;
      if (!mark.worker) continue;
      mark.worker.reset();
      mark.charged = scene.claimed == 1 ||
                     (scene.suspected_before == 1 && mark.crashes >= crashes_before_isolation);
      mark.crashes = std::min<std::uint8_t>(mark.crashes + 1, crashes_before_isolation);
      orphans += span.count;
    }
  }
  progress.counters.orphaned += orphans;
  progress.deliveries.clear();
  return orphans;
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
