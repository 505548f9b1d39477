#include "simulation/played_route.hpp"

#include <fmt/format.h>

#include "jobs/feeder.hpp"

namespace spillway::simulation {
namespace {

class PlayedInputs final : public jobs::RunInputs {
 public:
  explicit PlayedInputs(Stage& stage) : stage_{stage} {}

  jobs::StoredPins pin(Time /*needed_until*/) override { return {}; }
  void restore(const jobs::StoredPins& /*pins*/) override {}
  void end_run(const std::optional<jobs::StoredPins>& /*pins*/) override {}

  jobs::Page list(const std::string& /*after*/) override {
    if (stage_.is_unlucky()) throw jobs::RunFailed{"list failed"};
    jobs::Page page;
    for (const auto item : stage_.referee.items_left()) {
      if (page.count == 10) break;
      page.last = stage_.referee.data_of(item);
      page.items.add({stage_.referee.fate_of(item).key, page.last, page.last});
      ++page.count;
    }
    return page;
  }

 private:
  Stage& stage_;
};

}  // namespace

PlayedRoute::PlayedRoute(Setup setup)
    : setup_{std::move(setup)},
      station_{{setup_.store, *setup_.topology, setup_.name, setup_.limits, setup_.crash,
                ++stage_.data.last_number, stage_.world.below(1000)}} {
  for (std::uint32_t slot = 0; slot < workers_.size(); ++slot) start_worker(slot);
}

void PlayedRoute::start_worker(std::uint32_t slot) {
  const auto report = [this](core::Report sent) {
    // Messages from one worker arrive in order.
    Instant& arrives = mailbox_free_[sent.slot];
    arrives = std::max(arrives, stage_.world.now() + stage_.hop());
    later(arrives - stage_.world.now(), [this, sent = std::move(sent)] { on_report(sent); });
  };
  workers_[slot] = std::make_unique<PlayedWorker>(
      PlayedWorker::Setup{stage_, policy_, slot, setup_.later, report, setup_.kill_node});
  station_.open_slot(slot);
  ask_for_turn();
}

void PlayedRoute::on_report(core::Report report) {
  const auto slot = report.slot;
  if (report.closed) later(stage_.hop(), [this, slot] { start_worker(slot); });
  station_.report(std::move(report));
  ask_for_turn(stage_.world.up_to(300us));
}

void PlayedRoute::hear(const std::string& topic) {
  const std::string& name = setup_.name;
  if (topic == store::stream_topic(policy_.spec.from)) return drain();
  if (topic == store::lapse_topic) {
    for (auto& worker : workers_) worker->interrupt();
  } else if (topic == store::mail_topic(name)) {
    station_.check_mail();
  } else if (topic == store::lead_topic(name)) {
    station_.check_lead();
  } else if (topic == store::route_topic(name)) {
    station_.check_inbox();
  } else if (topic != store::standing_topic && topic != name) {
    return;
  }
  ask_for_turn();
}

void PlayedRoute::retire() {
  is_retiring_ = true;
  station_.retire();
  for (auto& worker : workers_) worker->recall();
  ask_for_turn();
}

void PlayedRoute::kill_a_worker() {
  auto& worker = workers_[stage_.world.below(workers_.size())];
  if (!worker->is_closed()) worker->die();
}

void PlayedRoute::fence() {
  for (auto& worker : workers_) worker->fence();
}

void PlayedRoute::ask_for_turn(Duration wait) {
  const Instant time = stage_.world.now() + std::max<Duration>(wait, 20us);
  if (!turns_.empty() && *turns_.begin() <= time) return;
  turns_.insert(time);
  later(time - stage_.world.now(), [this, time] {
    turns_.erase(time);
    turn();
  });
}

void PlayedRoute::turn() {
  try {
    carry_out(station_.turn({}, may_start_));
    if (station_.lead() == nullptr && !setup_.store.fleet().is_shared()) {
      station_.check_lead();
      ask_for_turn(5ms);
    }
  } catch (const StoreError&) {
    return ask_for_turn(100ms);
  } catch (const Error& error) {
    SIMULATION_TRACE(stage_.world, "{} on {} exits: {}", setup_.name, setup_.topology->node,
                     error.what());
    return setup_.exited();
  }
  if (!is_retiring_ || station_.has_work_out()) return;
  if (!std::exchange(has_closed_, true)) {
    station_.close();
    return ask_for_turn();
  }
  if (!station_.has_unsaved_results()) setup_.exited();
}

void PlayedRoute::carry_out(driver::RouteDriver::Orders orders) {
  core::Dispatch& work = orders.work;
  for (core::Assignment& assignment : work.assignments) {
    SIMULATION_TRACE(stage_.world, "{} on {} gets {} for slot {}", setup_.name,
                     setup_.topology->node, assignment.tasks.size(), assignment.slot);
    for (const core::Task& task : assignment.tasks) {
      stage_.referee.granted(setup_.name, Referee::number_in(task.data));
    }
    PlayedWorker& worker = *workers_[assignment.slot];
    worker.assign(std::move(assignment));
  }
  for (auto& worker : workers_) {
    if (work.recall) worker->recall();
    if (work.interrupt) worker->interrupt();
  }
  for (const Notice& notice : orders.notices) {
    SIMULATION_TRACE(stage_.world, "{} {}: {}", notice.route, notice.kind, notice.message);
  }
  if (orders.next_turn) ask_for_turn(*orders.next_turn);
  if (station_.lead() == nullptr) {
    may_start_ = !is_job_;
    return;
  }
  const core::Route& route = station_.lead()->route();
  if (auto demand = route.demand(); demand && demanded_ != demand->from) {
    demanded_ = demand->from;
    demand_ = std::move(demand);
    later(stage_.hop(), [this] { drain(); });
  }
  if (is_job_ && (route.window().open_count() == 0 || next_feeding_ < stage_.world.now())) {
    later(stage_.hop(), [this] { feed(); });
  }
}

void PlayedRoute::drain() {
  if (!demand_) return;
  try {
    auto slice = driver::read_slice(setup_.store.stream(policy_.spec.from), *demand_, filter_);
    if (!slice.has_news()) return;
    demand_.reset();
    later(stage_.hop(), [this, slice = std::move(slice)] {
      if (demanded_ == slice.demanded) demanded_.reset();
      station_.offer(slice);
      ask_for_turn();
    });
  } catch (const StoreError&) {
    later(100ms, [this] { drain(); });
  }
}

// A feeder that would wait is stopped instead, so a new one goes on from every point that it waits
// at.
void PlayedRoute::feed() {
  if (is_feeding_ || is_retiring_ || station_.lead() == nullptr ||
      setup_.store.fleet().standing().has_lapsed)
    return;
  const std::weak_ptr<void> life = life_;
  const auto topology = setup_.topology;
  Stage& stage = stage_;
  std::stop_source stop;
  Instant wake = stage.world.now() + 500ms;
  is_feeding_ = true;
  try {
    jobs::Feeder{
        {.store = setup_.store,
         .topology = *topology,
         .job = setup_.name,
         .make_inputs = [&](auto) { return std::make_unique<PlayedInputs>(stage); },
         .sleep =
             [&](Instant until) {
               wake = until;
               stop.request_stop();
             },
         .stop = stop.get_token(),
         .set_running =
             [&](bool running) {
               if (!life.expired() && std::exchange(may_start_, running) != running) ask_for_turn();
             },
         .notice = [&](auto& kind,
                       auto& message) { SIMULATION_TRACE(stage.world, "{}: {}", kind, message); },
         .looked = [] {}}}
        .run();
  } catch (const Error&) {
    wake = stage.world.now() + 250ms;
  }
  if (life.expired()) return;
  is_feeding_ = false;
  if (next_feeding_ > stage.world.now() && next_feeding_ <= wake) return;
  next_feeding_ = wake;
  later(wake - stage.world.now(), [this] { feed(); });
}

}  // namespace spillway::simulation
