#include <fmt/format.h>

#include <thread>

#include "text/units.hpp"
#include "worker/call.hpp"
#include "worker/desk.hpp"
#include "worker/output.hpp"
#include "worker/time_limit.hpp"

namespace spillway::worker {
namespace {

/// One thread's loop. It shares ownership of all that it touches, since it may be abandoned.
class HandlerThread {
 public:
  HandlerThread(std::shared_ptr<Crew> crew, std::shared_ptr<Desk> desk)
      : crew_{std::move(crew)}, desk_{std::move(desk)}, shift_{desk_->shift()} {}

  void run() {
    for (Work work; !stop_.stop_requested();) {
      if (!desk_->take(work, shift_)) {
        if (!stop_.stop_requested()) desk_->idle(system::no_deadline);
        continue;
      }
      attempt(work);
      if (!desk_->finish(work, verdicts_, shift_)) break;
    }
    crew_->stuck->remove(this);
  }

  void ask_to_stop() { stop_.request_stop(); }

 private:
  void attempt(const Work& work) {
    verdicts_.clear();
    const auto is_held = [&](const core::Task& task) {
      return crew_->stuck->holds(task.offset, std::chrono::milliseconds{15});
    };
    if (std::any_of(work.tasks.begin(), work.tasks.end(), is_held)) return wait_for_earlier(work);
    if (const auto thrown = error_of([&] { call(work); })) fail(work, *thrown);
  }

  void wait_for_earlier(const Work& work) {
    auto trouble =
        trouble_of(Ending::snoozed, "its earlier attempt has not returned", work.started);
    trouble->after = std::clamp<Duration>(crew_->policy.spec.retry.backoff,
                                          std::chrono::milliseconds{100}, std::chrono::seconds{5});
    trouble->suspects =
        static_cast<std::uint32_t>(work.tasks.size());  // Only those held must wait.
    verdicts_.push_back({std::move(trouble)});
  }

  void call(const Work& work) {
    events_.resize(work.tasks.size(), blank_);
    for (std::size_t i = 0; i < events_.size(); ++i) {
      events_[i].offset = work.tasks[i].offset;
      events_[i].key = work.tasks[i].key;
      events_[i].data = work.tasks[i].data;
      events_[i].attempt = work.tasks[i].attempt;
    }
    if (crew_->handler)
      return judge(crew_->handler(events_[0], stop_.get_token()), work.tasks, work);
    const auto outcomes = crew_->batch_handler(events_, stop_.get_token());
    if (outcomes.size() == 1) return judge(outcomes[0], work.tasks, work);
    if (outcomes.size() != events_.size()) {
      return fail(work, fmt::format("returned {} for {}", text::counted(outcomes.size(), "outcome"),
                                    text::counted(events_.size(), "event")));
    }
    for (std::size_t i = 0; i < outcomes.size(); ++i)
      judge(outcomes[i], work.tasks.subspan(i, 1), work);
  }

  void judge(const Outcome& outcome, std::span<const core::Task> tasks, const Work& work) {
    if (outcome.status != Outcome::Status::done) {
      constexpr std::array endings{Ending::done, Ending::failed, Ending::rejected, Ending::snoozed,
                                   Ending::throttled};
      auto trouble = trouble_of(endings.at(static_cast<std::size_t>(outcome.status)), outcome.error,
                                work.started, tasks.size());
      if (outcome.after) trouble->after = text::bounded(*outcome.after);
      verdicts_.push_back({std::move(trouble)});
    } else if (outcome.output.empty()) {
      verdicts_.emplace_back();
    } else {
      output_.begin(tasks);
      for (const auto& event : outcome.output) output_.add(event);
      verdicts_.push_back(output_.finish(work.started));
    }
  }

  void fail(const Work& work, const std::string& error) {
    verdicts_.assign(1, {trouble_of(Ending::failed, error, work.started, work.tasks.size())});
  }

  std::shared_ptr<Crew> crew_;
  std::shared_ptr<Desk> desk_;
  std::uint64_t shift_;
  std::stop_source stop_;
  Output output_{*crew_};
  const Event blank_{.stream = crew_->policy.spec.from};
  std::vector<Event> events_;
  std::vector<Verdict> verdicts_;
};

/// Runs a C++ handler on a plain thread. A watchdog reads when the current attempt started, so
/// events need no timers. A thread that overstays is asked to stop, left behind and replaced.
class HandlerWorker final : public Worker {
 public:
  HandlerWorker(std::shared_ptr<Crew> crew, std::uint32_t slot, Hooks hooks)
      : crew_{std::move(crew)},
        desk_{std::make_shared<Desk>(crew_->policy, slot, std::move(hooks))} {}

  ~HandlerWorker() override { close(); }

  void assign(core::Assignment assignment) override {
    desk_->push(std::move(assignment));
    if (loop_) return;
    const auto stuck = crew_->stuck->remaining().size();
    if (stuck >= std::size_t{64} + crew_->policy.workers) {
      return desk_->close(Failure{fmt::format("{} handler threads are stuck", stuck), true});
    }
    loop_ = std::make_shared<HandlerThread>(crew_, desk_);
    thread_ = std::thread{[loop = loop_] { loop->run(); }};
  }

  void recall() override { desk_->recall(); }

  void interrupt() override {
    desk_->recall();
    abandon(system::no_deadline, Ending::interrupted);
  }

  void close() override {
    interrupt();
    desk_->close(std::nullopt);
    if (!thread_.joinable()) return;
    loop_->ask_to_stop();
    desk_->wakeup().signal();
    thread_.join();
  }

  std::optional<system::Instant> watch() override {
    const auto now = system::steady_now();
    abandon(now - crew_->policy.timeout, Ending::timeout);
    const auto next = desk_->watch(now);
    const auto current = desk_->activity();
    if (!current) return next;
    return std::min(next.value_or(system::no_deadline), current->since + crew_->policy.timeout);
  }

  [[nodiscard]] std::optional<Activity> activity() const override { return desk_->activity(); }

 private:
  void abandon(system::Instant started_by, Ending ending) {
    const auto work = desk_->seize(started_by, [&](const Work& seized) {
      std::vector<core::Offset> events;
      for (const core::Task& task : seized.tasks) events.push_back(task.offset);
      crew_->stuck->add(loop_.get(), std::move(events));
    });
    if (!work) return;
    // This runs the handler's stop callbacks, which may block as the handler does.
    std::thread{[loop = std::exchange(loop_, nullptr)] { loop->ask_to_stop(); }}.detach();
    thread_.detach();
    const bool timed_out = ending == Ending::timeout;
    const Verdict verdict{trouble_of(ending, Limit{{}, Ending::timeout}.describe(crew_->policy),
                                     work->started, timed_out ? work->tasks.size() : 1)};
    desk_->finish(*work, {&verdict, 1}, desk_->shift());
    desk_->recall();
  }

  std::shared_ptr<Crew> crew_;
  std::shared_ptr<Desk> desk_;
  std::shared_ptr<HandlerThread> loop_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Worker> make_handler_worker(std::shared_ptr<Crew> crew, std::uint32_t slot,
                                            Hooks hooks) {
  return std::make_unique<HandlerWorker>(std::move(crew), slot, std::move(hooks));
}

}  // namespace spillway::worker
