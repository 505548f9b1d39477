#include "worker/process_worker.hpp"

#include <thread>

namespace spillway::worker {
namespace {

/// A worker whose attempts run in child processes. Its thread starts with its first assignment.
class ProcessWorker final : public Worker {
 public:
  ProcessWorker(std::shared_ptr<Crew> crew, std::uint32_t slot, Hooks hooks)
      : crew_{std::move(crew)}, desk_{crew_->policy, slot, std::move(hooks)} {}

  ~ProcessWorker() override {
    close();
    if (thread_.joinable()) thread_.join();
  }

  void assign(core::Assignment assignment) override {
    desk_.push(std::move(assignment));
    if (!thread_.joinable() && !closing_.stop_requested()) thread_ = std::thread{[this] { run(); }};
  }

  void recall() override { desk_.recall(); }

  void interrupt() override {
    recall();
    interrupted_at_ = system::steady_now();
    if (thread_.joinable()) desk_.wakeup().signal();
  }

  void refresh() override {
    wants_new_child_ = true;
    if (thread_.joinable()) desk_.wakeup().signal();
  }

  void close() override {
    closing_.request_stop();
    if (!thread_.joinable()) return desk_.close(std::nullopt);
    interrupt();
  }

  std::optional<system::Instant> watch() override { return desk_.watch(system::steady_now()); }
  [[nodiscard]] std::optional<Activity> activity() const override { return desk_.activity(); }

 private:
  void run() {
    system::block_signals();
    std::optional<Failure> failure;
    try {
      const auto closing = closing_.get_token();
      Bench bench{*crew_,  desk_,           {crew_->launcher, closing},
                  closing, interrupted_at_, wants_new_child_};
      failure = crew_->policy.spec.exec.empty() ? run_serve(bench) : run_exec(bench);
    } catch (const std::exception& error) {
      failure = Failure{error.what(), true};
    }
    desk_.hooks().child_changed(0);
    desk_.close(std::move(failure));
  }

  std::shared_ptr<Crew> crew_;
  Desk desk_;
  std::stop_source closing_;
  std::atomic<system::Instant> interrupted_at_;
  std::atomic<bool> wants_new_child_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Worker> make_process_worker(std::shared_ptr<Crew> crew, std::uint32_t slot,
                                            Hooks hooks) {
  return std::make_unique<ProcessWorker>(std::move(crew), slot, std::move(hooks));
}

}  // namespace spillway::worker
