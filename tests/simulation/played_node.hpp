#pragma once

#include "simulation/memory_store.hpp"
#include "simulation/played_route.hpp"

namespace spillway::simulation {

/// One machine, on which a runtime starts, stops, dies and freezes.
class PlayedNode {
 public:
  PlayedNode(Stage& stage, std::string name) : stage_{stage}, name_{std::move(name)} {}

  /// Does nothing if it runs.
  void start();
  void stop();
  void kill();
  void reload();
  void kill_a_worker();
  void freeze(Duration time) { frozen_until_ = std::max(frozen_until_, stage_.world.now() + time); }
  void cut_off(Duration time) { cut_until_ = stage_.world.now() + time; }
  void step_clock(Duration by) { wall_error_ += by; }
  void hear(const std::string& topic, std::uint64_t session);

 private:
  struct Process {
    MemoryStore store;
    driver::SharedLimits limits;
    std::map<std::string, std::unique_ptr<PlayedRoute>> routes;
    bool is_stopping = false;
    Instant judges_from;
    std::uint64_t lapses_told = 0;

    Process(PlayedNode& node, Stage& stage);
  };

  void later(Duration wait, std::weak_ptr<void> owner, std::function<void()> action);
  void start_route(const std::string& name, const core::CrashScene& crash);
  void route_exited(const std::string& name);
  void ring(const std::string& topic);
  void keep_lease();
  void arm_fence();
  void do_chores();
  void end_process();

  Stage& stage_;
  std::string name_;
  std::shared_ptr<Process> process_;
  std::vector<std::shared_ptr<Process>> ended_;  ///< A command that waits may still be in one.
  std::shared_ptr<void> life_;
  std::uint64_t session_ = 0;
  Instant frozen_until_;
  Instant cut_until_;
  Duration wall_error_{};
};

}  // namespace spillway::simulation
