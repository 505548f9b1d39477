#pragma once

#include <stop_token>

#include "process/child.hpp"
#include "worker/desk.hpp"
#include "worker/time_limit.hpp"

namespace spillway::worker {

/// What a worker's thread works with.
struct Bench {
  Crew& crew;
  Desk& desk;
  process::KeeperSlot keeper;
  std::stop_token closing;
  /// Attempts that started by then must end.
  const std::atomic<system::Instant>& interrupted_at;
  std::atomic<bool>& wants_new_child;

  [[nodiscard]] bool is_interrupted(const Work& work) const {
    return work.started <= interrupted_at.load() || closing.stop_requested();
  }
};

/// Each runs until the worker closes, or returns why it cannot go on.
std::optional<Failure> run_exec(Bench& bench);
std::optional<Failure> run_serve(Bench& bench);

}  // namespace spillway::worker
