#include "worker/desk.hpp"

#include <algorithm>

namespace spillway::worker {
namespace {

constexpr std::size_t longest_error = 4096;

}  // namespace

std::shared_ptr<core::Trouble> trouble_of(Ending ending, std::string error, system::Instant started,
                                          std::size_t suspects) {
  const Duration took = system::steady_now() - started;
  error.resize(std::min(error.size(), longest_error));
  const bool is_free = ending == Ending::snoozed || ending == Ending::throttled;
  return std::make_shared<core::Trouble>(
      core::Trouble{.attempt = {system::wall_now() - took, took, ending, {}, {}, std::move(error)},
                    .suspects = is_free ? 1 : static_cast<std::uint32_t>(suspects)});
}

Desk::Desk(const core::Policy& policy, std::uint32_t slot, Hooks hooks)
    : policy_{policy}, slot_{slot}, hooks_{std::move(hooks)} {}

void Desk::push(core::Assignment assignment) {
  std::unique_lock lock{mutex_};
  queued_tasks_ += assignment.tasks.size();
  queue_.push_back(std::make_shared<const core::Assignment>(std::move(assignment)));
  told_stalled_ = false;
  const bool wake = std::exchange(thread_waits_, false);
  lock.unlock();
  if (wake) wakeup_.signal();
}

void Desk::recall() {
  const std::lock_guard lock{mutex_};
  hand_back_queue();
  flush();
}

std::optional<system::Instant> Desk::watch(system::Instant now) {
  const std::lock_guard lock{mutex_};
  const bool stalled = active_ > 0 && now - latest_.started >= watch_interval;
  if (stalled && !std::exchange(told_stalled_, true)) {
    hand_back_queue();
    report_.stalled = true;
  }
  flush();
  const bool may_have_news = !queue_.empty() || active_ > 1 || (active_ == 1 && !stalled);
  return may_have_news && !closed_ ? std::optional{now + watch_interval} : std::nullopt;
}

std::optional<Activity> Desk::activity() const {
  const std::lock_guard lock{mutex_};
  if (active_ == 0) return std::nullopt;
  return Activity{latest_.tasks[0].offset, std::string{latest_.tasks[0].key}, latest_.started};
}

std::optional<Work> Desk::seize(system::Instant started_by,
                                const std::function<void(const Work&)>& before_release) {
  const std::lock_guard lock{mutex_};
  if (active_ == 0 || latest_.started > started_by) return std::nullopt;
  ++shift_;
  before_release(latest_);
  return latest_;
}

std::uint64_t Desk::shift() const {
  const std::lock_guard lock{mutex_};
  return shift_;
}

void Desk::pop(Work& work) {
  if (work.assignment != queue_.front()) work.assignment = queue_.front();
  const std::span tasks{work.assignment->tasks};
  const auto first = next_task_++;
  while (next_task_ < tasks.size() && !tasks[next_task_].opens_attempt) ++next_task_;
  work.tasks = tasks.subspan(first, next_task_ - first);
  queued_tasks_ -= work.tasks.size();
  if (next_task_ < tasks.size()) return;
  queue_.pop_front();
  next_task_ = 0;
}

bool Desk::must_skip(const Work& work) {
  if (broken_lanes_.empty()) return false;
  if (work.assignment != latest_.assignment) broken_lanes_.clear();
  const auto is_broken = [&](const core::Task& task) {
    return broken_lanes_.contains(policy_.sequence_of(task.key));
  };
  if (std::none_of(work.tasks.begin(), work.tasks.end(), is_broken)) return false;
  for (const core::Task& task : work.tasks) broken_lanes_.emplace(policy_.sequence_of(task.key));
  return true;
}

bool Desk::take(Work& work, std::uint64_t shift) {
  const std::lock_guard lock{mutex_};
  if (shift != shift_ || closed_) return false;
  while (!queue_.empty()) {
    pop(work);
    if (must_skip(work)) {
      hand_back(work.tasks);
      continue;
    }
    latest_.started = work.started = system::steady_now();
    latest_.tasks = work.tasks;
    if (latest_.assignment != work.assignment) latest_.assignment = work.assignment;
    if (active_++ == 0 && report_.results.empty()) busy_since_ = work.started;
    return true;
  }
  thread_waits_ = true;
  work = {};
  if (active_ == 0) latest_ = {};
  flush();
  return false;
}

bool Desk::finish(const Work& work, std::span<const Verdict> verdicts, std::uint64_t shift) {
  const std::lock_guard lock{mutex_};
  if (shift != shift_ || closed_) return false;
  --active_;
  bool throttled = false;
  for (std::size_t i = 0; i < work.tasks.size(); ++i) {
    const Verdict& verdict = verdicts[verdicts.size() == 1 ? 0 : i];
    const auto output = i < verdicts.size() ? std::string_view{verdict.output.packed} : "";
    report_.results.push_back(
        {work.tasks[i].ticket, true, verdict.trouble, static_cast<std::uint32_t>(output.size())});
    if (!output.empty()) report_.output.packed += output;
    const Ending ending = verdict.trouble ? verdict.trouble->attempt.outcome : Ending::done;
    throttled = throttled || ending == Ending::throttled;
    const bool answered = ending != Ending::orphaned && ending != Ending::interrupted;
    if (answered && !std::exchange(has_worked_, true)) hooks_.works();
    if (verdict.trouble && !policy_.sequence_of(work.tasks[i].key).empty()) {
      broken_lanes_.emplace(policy_.sequence_of(work.tasks[i].key));
    }
  }
  if (throttled) hand_back_queue();
  // Half way, so that the route can send more before the rest runs out. With nothing queued, the
  // thread's next `take` sends them.
  const bool half_way = queued_tasks_ > 0 && report_.results.size() >= queued_tasks_;
  if (half_way || throttled || told_stalled_ || report_.output.packed.size() > (1U << 20U)) flush();
  return true;
}

void Desk::give_back(const Work& work) {
  const std::lock_guard lock{mutex_};
  --active_;
  const auto interrupted = trouble_of(Ending::interrupted, {}, work.started);
  for (const core::Task& task : work.tasks)
    report_.results.push_back({task.ticket, false, interrupted});
}

void Desk::hand_back(std::span<const core::Task> tasks) {
  for (const core::Task& task : tasks) report_.results.push_back({task.ticket, false});
}

void Desk::hand_back_queue() {
  for (Work work; !queue_.empty(); hand_back(work.tasks)) pop(work);
}

void Desk::flush() {
  if (closed_ || (report_.results.empty() && !report_.stalled && !report_.closed)) return;
  report_.slot = slot_;
  // A long attempt's time is told with its own result.
  if (!report_.stalled) {
    const auto now = system::steady_now();
    report_.busy = now - std::exchange(busy_since_, now);
  }
  hooks_.report(std::exchange(report_, {}));
}

void Desk::close(std::optional<Failure> failure) {
  const std::lock_guard lock{mutex_};
  if (closed_) return;
  report_.closed = true;
  flush();
  closed_ = true;
  hooks_.ended(std::move(failure));
}

}  // namespace spillway::worker
