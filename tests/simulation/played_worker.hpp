#pragma once

#include "simulation/stage.hpp"
#include "worker/desk.hpp"

namespace spillway::simulation {

/// Runs an action later in a process: once that thaws, and never if `owner` is gone by then.
using Later = std::function<void(Duration wait, std::weak_ptr<void> owner, std::function<void()>)>;

/// A worker at a real desk, whose attempts go as their events' fates say.
class PlayedWorker {
 public:
  struct Setup {
    Stage& stage;
    const core::Policy& policy;
    std::uint32_t slot = 0;
    Later later;
    std::function<void(core::Report)> report;
    std::function<void()> kill_node;
  };

  explicit PlayedWorker(Setup setup);
  ~PlayedWorker();

  void assign(core::Assignment assignment);
  void recall() { desk_.recall(); }
  void interrupt();
  /// Its child is killed, and it ends.
  void die();
  /// Its child is killed while it cannot notice.
  void fence();
  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  void start_next();
  void finish();
  void end_run();
  void watch();
  [[nodiscard]] std::size_t suspects() const;
  /// It follows the culprit in their key's order.
  [[nodiscard]] bool must_run_again(const core::Task& task) const;
  void blame_if_alone(const worker::Work& work, Ending ending, std::size_t suspects);

  Setup setup_;
  Stage& stage_ = setup_.stage;
  const core::Policy& policy_ = setup_.policy;
  worker::Desk desk_;
  std::deque<worker::Work> sent_;  ///< The child is on the first.
  std::optional<Referee::RunHandle> run_;
  Fate::Kind outcome_ = Fate::Kind::fine;
  const core::Task* culprit_ = nullptr;  ///< The event that the outcome is due to, if any.
  bool is_watching_ = false;
  bool is_closed_ = false;
  std::shared_ptr<void> life_ = std::make_shared<int>();
  std::shared_ptr<void> attempt_;
};

}  // namespace spillway::simulation
