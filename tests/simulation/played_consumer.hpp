#pragma once

#include "driver/pull.hpp"
#include "simulation/memory_store.hpp"
#include "simulation/stage.hpp"

namespace spillway::simulation {

/// Calls `next` and `ack` on the pull route `p`. Its acknowledgements are sometimes late or lost.
class PlayedConsumer {
 public:
  explicit PlayedConsumer(Stage& stage) : stage_{stage} {
    stage.make_unreliable(store_.link, [] { return false; });
    stage.world.after({}, [this] { take(); });
  }

 private:
  driver::Pull own() {
    return {store_, stage_.scenario.topology, "p", [](const Notice&) {}};
  }

  void take() {
    Duration wait = 500ms;
    try {
      driver::Pull pull = own();
      if (const auto handout = pull.next()) {
        work_on(*handout);
        wait = 1ms;
      } else if (!pull.progress().deliveries.empty()) {
        wait = 50ms;
      }
    } catch (const StoreError&) {
      wait = 100ms;
    }
    stage_.world.after(wait, [this] { take(); });
  }

  void work_on(const driver::Pull::Handout& handout) {
    Referee& referee = stage_.referee;
    std::vector<std::size_t> events;
    Fate::Kind outcome = Fate::Kind::fine;
    for (const core::Task& task : handout.events.tasks) {
      const auto event = events.emplace_back(Referee::number_in(task.data));
      if (outcome == Fate::Kind::fine) outcome = referee.act("p", event);
    }
    referee.ended(referee.began("p", events, stage_.world.now()));
    if (outcome == Fate::Kind::hangs || stage_.is_unlucky()) return;
    const bool fails = outcome != Fate::Kind::fine;
    stage_.world.after(
        stage_.is_unlucky() ? 3s : 1ms, [this, events, fails, id = handout.delivery] {
          for (const auto event : events) {
            if (!fails) stage_.referee.succeeded("p", event);
          }
          try {
            own().acknowledge(id, fails ? std::optional<std::string>{"played"} : std::nullopt);
          } catch (const StoreError&) {
            return;
          }
        });
  }

  Stage& stage_;
  MemoryStore store_{stage_.data, stage_.scenario.is_shared};
};

}  // namespace spillway::simulation
