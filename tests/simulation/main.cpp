// Runs random topologies on the real core, driver, desks and feeder, with a store, workers and
// clocks that are played. Faults are injected and then stop, and everything must finish.
//
//   spillway-simulator FIRST COUNT   runs those seeds
//   spillway-simulator SEED          replays one, and prints what happens

#include <fmt/format.h>

#include "driver/route_setup.hpp"
#include "simulation/played_consumer.hpp"
#include "simulation/played_node.hpp"

namespace spillway::simulation {
namespace {

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed) : stage_{seed} {
    SIMULATION_TRACE(world_, "{} nodes, shared {}, calm {}\n{}", scenario_.nodes,
                     scenario_.is_shared, scenario_.is_calm, scenario_.yaml);
    stage_.data.on_commit = [this](auto& route, auto& commit) {
      stage_.referee.check_commit(route, commit);
    };
    stage_.data.ring = [this](const std::string& topic, std::uint64_t session) {
      for (PlayedNode& node : nodes_) {
        if (!stage_.is_unlucky()) node.hear(topic, session);
      }
    };
    for (const auto& [name, spec] : scenario_.topology.routes) {
      driver::ensure_state(store_, {}, scenario_.topology, name);
    }
    for (auto items = scenario_.topology.jobs.empty() ? 0 : world_.below(40); items > 0; --items) {
      stage_.referee.add_event(scenario_.draw_fate(world_, 5), true);
    }
    while (nodes_.size() < scenario_.nodes)
      nodes_.emplace_back(stage_, std::to_string(nodes_.size()));
    for (PlayedNode& node : nodes_) node.start();
    if (scenario_.topology.routes.contains("p")) consumer_.emplace(stage_);
  }

  ~Simulation() {  // NOLINT(bugprone-exception-escape): the records that it reads are its own.
    for (const auto& [name, kept] : stage_.data.routes) {
      const auto progress = core::decode<core::Progress>(kept.progress);
      SIMULATION_TRACE(
          world_, "{} ends at {} with {} open, {} in flight, {} rows, {} gates, {} letters{}", name,
          progress.cursor, progress.open_count(), progress.in_flight, kept.rows.size(),
          kept.gates.size(), kept.mail.size(), progress.paused ? ", paused" : "");
    }
    stage_.data.ring = [](auto&, auto) {};
    stage_.has_faults = false;
    for (PlayedNode& node : nodes_) node.kill();
  }

  void run() {
    stage_.has_faults = !scenario_.is_calm;
    for (int step = 0; step < 40; ++step) {
      if (world_.one_in(6)) publish();
      if (!scenario_.is_calm && world_.one_in(3)) inject_fault();
      pass(world_.up_to(world_.pick<Duration>({2ms, 100ms, 1500ms})));
    }
    stage_.has_faults = false;
    for (const auto& [name, spec] : scenario_.topology.routes)
      post(name, driver::Request::Kind::resume);
    for (const Instant too_long = world_.now() + 2h; !stage_.referee.is_all_settled(); pass(1s)) {
      SIMULATION_REQUIRE(world_.now() < too_long, "it does not finish");
      nodes_.front().start();
    }
    stage_.referee.check_end();
  }

 private:
  void pass(Duration time) {
    world_.run_until(world_.now() + time);
    if (scenario_.is_calm) stage_.referee.check_nothing_is_dammed();
  }

  void publish() {
    core::EventBatch batch;
    const auto keys = world_.pick({1, 3, 30, 1000});
    for (auto count = world_.one_in(25) ? 400 : world_.pick({1, 5, 30}); count > 0; --count) {
      const Fate fate = scenario_.draw_fate(world_, keys);
      batch.add({fate.key, "", stage_.referee.add_event(fate, false)});
    }
    store_.stream("s").append({.packed = batch.packed}, system::Deadline{1s});
  }

  void post(const std::string& route, driver::Request::Kind kind) {
    store_.route(route).post(core::encode(driver::Request{kind}));
    store_.ring(store::route_topic(route));
  }

  void inject_fault() {
    using Request = driver::Request::Kind;
    PlayedNode& node = nodes_[world_.below(nodes_.size())];
    const Duration time = world_.up_to(world_.pick<Duration>({50ms, 4s, 12s}));
    const auto fault = world_.below(12);
    SIMULATION_TRACE(world_, "fault {} for {} µs", fault, time.count());
    if (fault < 2) stage_.referee.note_accident();
    if (fault == 0) node.kill();
    if (fault == 1) node.kill_a_worker();
    if (fault == 2) node.stop();
    if (fault == 3) node.reload();
    if (fault == 4) node.freeze(time);
    if (fault == 5) node.cut_off(time);
    if (fault == 6) stage_.store_down_until = world_.now() + time;
    if (fault == 7 && scenario_.has_outages) stage_.downstream_down_until = world_.now() + time;
    if (fault == 8 && scenario_.steps_clocks)
      node.step_clock(world_.pick<Duration>({-1h, -2s, 2s, 1h}));
    if (fault == 9) post("a", world_.pick({Request::hurry, Request::pause, Request::resume}));
    if (fault == 10 && scenario_.revives) post("a", Request::retry_dead);
    if (fault != 0 && fault != 2) return;
    if (!world_.one_in(4)) world_.after(time, [&node] { node.start(); });
  }

  Stage stage_;
  World& world_ = stage_.world;
  const Scenario& scenario_ = stage_.scenario;
  MemoryStore store_{stage_.data, scenario_.is_shared};
  std::deque<PlayedNode> nodes_;
  std::optional<PlayedConsumer> consumer_;
};

/// Returns what went wrong, if anything did.
std::string simulate(std::uint64_t seed) {
  try {
    Simulation{seed}.run();
    return {};
  } catch (const Broken& broken) {
    return broken.what;
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace
}  // namespace spillway::simulation

int main(int argc, char** argv) try {
  using namespace spillway::simulation;
  const std::vector<std::string> words{argv + 1, argv + argc};
  const std::uint64_t first = std::stoull(words.at(0));
  const std::uint64_t count = words.size() > 1 ? std::stoull(words[1]) : 1;
  World::is_tracing = words.size() == 1;
  int failures = 0;
  for (auto seed = first; seed < first + count && failures < 10; ++seed) {
    const auto failure = simulate(seed);
    if (failure.empty()) continue;
    fmt::print("{}; replay it with: spillway-simulator {}\n", failure, seed);
    std::fflush(stdout);
    ++failures;
  }
  if (failures == 0) fmt::print("{} seeds passed\n", count);
  return failures == 0 ? 0 : 1;
} catch (const std::exception&) {
  std::fputs("usage: spillway-simulator SEED [COUNT]\n", stderr);
  return 2;
}
