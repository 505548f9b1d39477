#pragma once

#include <memory>
#include <mutex>

#include "actors/context.hpp"
#include "driver/joint_append.hpp"
#include "spillway/runtime.hpp"

namespace spillway {
namespace actors {
class ActorSystem;
}  // namespace actors

/// The life of a Runtime: what it owns, and how its actors start and stop.
class Runtime::Internals {
 public:
  Internals(Topology topology, RuntimeOptions options);
  ~Internals();

  void start(const std::stop_token& stop);
  /// Without `load`, it uses the options'.
  void reload(const std::function<Topology()>& load);
  bool is_responsive(Duration within);
  StopReport stop(std::optional<Duration> grace);
  Idle wait_idle(std::optional<Duration> timeout, const std::stop_token& stop);

  [[nodiscard]] actors::TopologyPointer topology() { return topology_.get(); }
  [[nodiscard]] store::Store& store() { return *store_; }
  [[nodiscard]] driver::JointAppender& appender(const std::string& stream) {
    return *appenders_.with([&](auto& all) {
      const auto at = all.find(stream);
      return &(at != all.end() ? at : all.try_emplace(stream, store_->stream(stream)).first)
                  ->second;
    });
  }
  [[nodiscard]] system::Log& log() { return log_; }
  [[nodiscard]] actors::Board& board() { return board_; }
  [[nodiscard]] bool is_running() const { return phase_ == Phase::running; }
  [[nodiscard]] bool has_started() const { return phase_ != Phase::made; }
  inspect::LiveStatus live_status();

  std::map<std::string, Handler> handlers;
  std::map<std::string, BatchHandler> batch_handlers;

 private:
  enum class Phase : std::uint8_t { made, running, stopping, stopped };

  actors::Wiring wire(const actors::TopologyPointer& topology, const std::string& route);
  [[nodiscard]] bool runs(const std::string& route) const {
    return options_.only_job.empty() || options_.only_job == route;
  }
  void prepare_store(const Topology& topology, const std::stop_token& stop);
  bool must_wait_to_rename(const RouteSpec& spec);
  /// Returns what changed.
  std::string change_to(const actors::TopologyPointer& next);
  Idle look_for_work(system::Instant asked);

  RuntimeOptions options_;
  actors::Guarded<actors::TopologyPointer> topology_;
  system::Log log_{options_.log_as_json, options_.log};
  std::unique_ptr<store::Store> store_;
  actors::Guarded<std::map<std::string, driver::JointAppender>> appenders_;
  actors::Board board_{log_};
  std::optional<driver::SharedLimits> limits_;
  actors::Guarded<std::map<std::string, actors::Wiring>> routes_;

  std::mutex life_;
  std::atomic<Phase> phase_ = Phase::made;
  std::uint64_t version_ = 1;  ///< Of the topology.
  /// By route and stream, also for routes that a reload has removed.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<worker::StuckThreads>> stuck_;
  store::Hold registration_;
  std::unique_ptr<actors::Context> context_;
  std::unique_ptr<actors::ActorSystem> system_;
  actors::AnyActor top_;
};

}  // namespace spillway
