#pragma once

#include "driver/station.hpp"
#include "simulation/played_worker.hpp"

namespace spillway::simulation {

/// Stands in for the actors of one route on one node, around the real station, drain and feeder.
class PlayedRoute {
 public:
  struct Setup {
    Stage& stage;
    store::Store& store;
    driver::SharedLimits& limits;
    std::shared_ptr<const Topology> topology;
    std::string name;
    core::CrashScene crash;
    Later later;
    std::function<void()> kill_node;
    std::function<void()> exited;  ///< It must then be destroyed.
  };

  explicit PlayedRoute(Setup setup);

  void hear(const std::string& topic);
  /// It finishes what it runs, and exits.
  void retire();
  void kill_a_worker();
  void fence();

 private:
  void start_worker(std::uint32_t slot);
  void on_report(core::Report report);
  void ask_for_turn(Duration wait = {});
  void turn();
  void carry_out(driver::RouteDriver::Orders orders);
  void drain();
  void feed();
  void later(Duration wait, std::function<void()> action) {
    setup_.later(wait, life_, std::move(action));
  }

  Setup setup_;
  Stage& stage_ = setup_.stage;
  const core::Policy policy_{*setup_.topology, setup_.name};
  const bool is_job_ = setup_.topology->jobs.contains(setup_.name);
  driver::Station station_;
  driver::Filter filter_{policy_.spec};
  std::vector<std::unique_ptr<PlayedWorker>> workers_{policy_.workers};
  std::vector<Instant> mailbox_free_ = std::vector<Instant>(policy_.workers);
  std::optional<core::Demand> demand_;
  std::optional<core::Offset> demanded_;
  std::set<Instant> turns_;
  Instant next_feeding_;
  bool may_start_ = !is_job_;
  bool is_feeding_ = false;
  bool is_retiring_ = false;
  bool has_closed_ = false;
  std::shared_ptr<void> life_ = std::make_shared<int>();
};

}  // namespace spillway::simulation
