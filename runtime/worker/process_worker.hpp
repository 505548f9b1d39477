#pragma once

#include <stop_token>

#include "process/child.hpp"
#include "worker/desk.hpp"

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

std::unique_ptr<Worker> make_handler_worker(std::shared_ptr<Crew> crew, std::uint32_t slot,
                                            Hooks hooks);

/// When an attempt must end, and how, given when it last showed a sign of life.
struct Limit {
  system::Instant at;
  Ending ending;

  [[nodiscard]] std::string describe(const core::Policy& policy) const;
};
Limit limit_of(const core::Policy& policy, system::Instant started, system::Instant last_sign);

}  // namespace spillway::worker
