#include "simulation/played_node.hpp"

#include <fmt/format.h>

#include "driver/publish.hpp"
#include "driver/relay.hpp"
#include "driver/retention.hpp"

namespace spillway::simulation {

PlayedNode::Process::Process(PlayedNode& node, Stage& stage)
    : store{stage.data, stage.scenario.is_shared}, limits{store, [&node](const std::string& route) {
                                                            node.hear(route, 0);
                                                          }} {
  stage.make_unreliable(store.link, [this, &node, &stage] {
    return node.process_.get() != this || stage.world.now() < node.cut_until_;
  });
}

void PlayedNode::later(Duration wait, std::weak_ptr<void> owner, std::function<void()> action) {
  stage_.world.after(wait, [this, owner = std::move(owner), action = std::move(action)]() mutable {
    if (owner.expired()) return;
    const Duration frozen_for = frozen_until_ - stage_.world.now();
    if (frozen_for > Duration{}) return later(frozen_for, std::move(owner), std::move(action));
    stage_.world.wall_error = wall_error_;
    action();
  });
}

void PlayedNode::start() {
  if (process_) return;
  SIMULATION_TRACE(stage_.world, "node {} starts", name_);
  frozen_until_ = {};
  life_ = std::make_shared<int>();
  process_ = std::make_shared<Process>(*this, stage_);
  session_ = process_->store.begin_session(session_);
  arm_fence();
  core::CrashScene crash;
  const Topology& topology = stage_.scenario.topology;
  for (const auto& [name, spec] : topology.routes) {
    if (!spec.pull) crash.add(core::decode<core::Progress>(stage_.data.routes[name].progress));
  }
  keep_lease();
  for (const auto& [name, spec] : topology.routes) {
    if (!spec.pull) start_route(name, crash);
  }
  later({}, life_, [this] { do_chores(); });
}

void PlayedNode::start_route(const std::string& name, const core::CrashScene& crash) {
  process_->routes[name] = std::make_unique<PlayedRoute>(
      PlayedRoute::Setup{stage_, process_->store, process_->limits,
                         stage_.scenario.reloaded(stage_.world, name_), name, crash,
                         [this](auto wait, auto owner, auto action) {
                           later(wait, std::move(owner), std::move(action));
                         },
                         [this] {
                           kill();
                           stage_.world.after(100ms, [this] { start(); });
                         },
                         [this, name] { route_exited(std::string{name}); }});
}

void PlayedNode::route_exited(const std::string& name) {
  process_->routes.erase(name);
  if (!process_->is_stopping) return start_route(name, {});
  if (!process_->routes.empty()) return;
  stage_.data.sessions.erase(session_);
  stage_.data.ring("fleet", 0);
  end_process();
}

void PlayedNode::stop() {
  if (!process_) return;
  later({}, life_, [this] {
    SIMULATION_TRACE(stage_.world, "node {} stops", name_);
    process_->is_stopping = true;
    for (auto& [name, route] : process_->routes) route->retire();
    keep_lease();
  });
}

void PlayedNode::reload() {
  if (!process_) return;
  later({}, life_, [this] {
    SIMULATION_TRACE(stage_.world, "node {} reloads", name_);
    if (process_->routes.contains("a")) process_->routes.at("a")->retire();
  });
}

void PlayedNode::kill() {
  if (!process_) return;
  SIMULATION_TRACE(stage_.world, "node {} is killed", name_);
  if (!stage_.scenario.is_shared) stage_.data.sessions.erase(session_);
  end_process();
}

void PlayedNode::end_process() {
  life_.reset();
  ended_.push_back(std::exchange(process_, nullptr));
  ended_.back()->routes.clear();
}

void PlayedNode::kill_a_worker() {
  if (!process_) return;
  later({}, life_, [this] {
    if (process_->routes.contains("a")) process_->routes.at("a")->kill_a_worker();
  });
}

void PlayedNode::hear(const std::string& topic, std::uint64_t session) {
  if (!process_ || (session != 0 && session != session_)) return;
  later(stage_.hop(), life_, [this, topic] { topic == "fleet" ? keep_lease() : ring(topic); });
}

void PlayedNode::ring(const std::string& topic) {
  for (auto& [name, route] : process_->routes) route->hear(topic);
}

void PlayedNode::keep_lease() {
  Process& process = *process_;
  const store::Standing before = process.store.standing();
  if (std::exchange(process.lapses_told, before.lapses) != before.lapses) ring(store::lapse_topic);
  try {
    auto topics =
        process.store.renew(process.is_stopping, stage_.world.now() >= process.judges_from);
    if (!topics) {
      SIMULATION_TRACE(stage_.world, "node {} has lost its lease", name_);
      session_ = process.store.begin_session(session_);
    }
    if (!topics || before.has_lapsed) ring(store::standing_topic);
    for (const auto& topic : topics.value_or(std::vector<std::string>{})) ring(topic);
  } catch (const StoreError&) {
    process.judges_from = stage_.world.now() + lease / 2 + beat;
    return;
  }
  arm_fence();
}

void PlayedNode::arm_fence() {
  if (!stage_.scenario.is_shared) return;
  // Keepers do this, so it happens even while the node is frozen.
  stage_.world.after(fence_after, [this, life = std::weak_ptr{life_}] {
    if (life.expired() || stage_.world.now() - process_->store.renewed() < fence_after) return;
    for (auto& [name, route] : process_->routes) route->fence();
  });
}

void PlayedNode::do_chores() {
  later(beat, life_, [this] { do_chores(); });
  keep_lease();
  MemoryStore& store = process_->store;
  const Topology& topology = stage_.scenario.topology;
  try {
    for (const auto& route : store.routes_with_letters()) ring(store::route_topic(route));
    for (const char* stream : {"s", "@j"}) ring(store::stream_topic(stream));
    for (const auto& route : store.routes_with_parcels()) driver::relay_all(store, route);
    driver::release_all_due(store.stream("s"), topology.streams.at("s"));
    driver::enforce_caps_fully(store.stream("s"), topology.streams.at("s"));
    driver::trim_settled(store, topology, "s", system::wall_now());
  } catch (const StoreError&) {
    return;
  }
}

}  // namespace spillway::simulation
