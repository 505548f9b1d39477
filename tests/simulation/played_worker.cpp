#include "simulation/played_worker.hpp"

#include <fmt/format.h>

namespace spillway::simulation {

using Kind = Fate::Kind;

PlayedWorker::PlayedWorker(Setup setup)
    : setup_{std::move(setup)},
      desk_{policy_, setup_.slot, {.report = setup_.report, .ended = [](auto) {}, .works = [] {}}} {
}

PlayedWorker::~PlayedWorker() { end_run(); }

void PlayedWorker::assign(core::Assignment assignment) {
  desk_.push(std::move(assignment));
  if (!std::exchange(is_watching_, true))
    setup_.later(worker::watch_interval, life_, [this] { watch(); });
  start_next();
}

void PlayedWorker::watch() {
  const auto next = desk_.watch(stage_.world.now());
  // Looking at each tick of a long attempt would only cost time.
  is_watching_ = next.has_value();
  if (next)
    setup_.later(sent_.size() > 1 ? 100ms : worker::watch_interval, life_, [this] { watch(); });
}

void PlayedWorker::start_next() {
  for (worker::Work work; sent_.size() < policy_.attempts_per_worker && desk_.take(work);) {
    sent_.push_back(work);
  }
  if (run_ || sent_.empty()) return;
  std::vector<std::size_t> events;
  Duration takes{};
  culprit_ = nullptr;
  outcome_ = stage_.world.now() < stage_.downstream_down_until ? Kind::fails : Kind::fine;
  for (const core::Task& task : sent_.front().tasks) {
    const auto event = events.emplace_back(Referee::number_in(task.data));
    takes = std::max(takes, stage_.referee.fate_of(event).takes);
    if (outcome_ != Kind::fine) continue;
    outcome_ = stage_.referee.act(policy_.name, event);
    if (outcome_ != Kind::fine) culprit_ = &task;
  }
  // A handler has no child to lose.
  if (outcome_ == Kind::kills_worker && !policy_.spec.handler.empty()) outcome_ = Kind::fails;
  if (outcome_ == Kind::hangs) takes = policy_.timeout;
  SIMULATION_TRACE(stage_.world, "{} slot {} starts {} to end as {}", policy_.name, setup_.slot,
                   fmt::join(events, ","), static_cast<int>(outcome_));
  sent_.front().started = stage_.world.now();
  run_ = stage_.referee.began(
      policy_.name, std::move(events),
      outcome_ == Kind::hangs ? system::no_deadline : stage_.world.now() + takes);
  setup_.later(takes, attempt_ = std::make_shared<int>(), [this] { finish(); });
}

void PlayedWorker::end_run() {
  if (run_) stage_.referee.ended(*std::exchange(run_, std::nullopt));
  attempt_.reset();
}

std::size_t PlayedWorker::suspects() const {
  std::size_t count = 0;
  for (const worker::Work& work : sent_) count += work.tasks.size();
  return count;
}

void PlayedWorker::blame_if_alone(const worker::Work& work, Ending ending, std::size_t suspects) {
  // A worker that snoozes a batch means all of it.
  if (suspects > 1 && ending != Ending::snoozed) return;
  for (const core::Task& task : work.tasks) {
    stage_.referee.blame(policy_.name, Referee::number_in(task.data), ending);
  }
}

bool PlayedWorker::must_run_again(const core::Task& task) const {
  if (culprit_ == nullptr || &task < culprit_ || policy_.order == Order::none) return false;
  return policy_.order == Order::strict || (!task.key.empty() && task.key == culprit_->key);
}

void PlayedWorker::finish() {
  const worker::Work work = sent_.front();
  if (outcome_ == Kind::kills_worker) return die();
  if (outcome_ == Kind::kills_node) {
    for (const core::Task& task : work.tasks) {
      const auto event = Referee::number_in(task.data);
      if (stage_.referee.fate_of(event).kind == Kind::kills_node)
        stage_.referee.blame(policy_.name, event, Ending::orphaned);
    }
    const auto kill_node = setup_.kill_node;  // It destroys this worker.
    return kill_node();
  }
  end_run();
  const std::map<Kind, Ending> endings{{Kind::fails, Ending::failed},
                                       {Kind::hangs, Ending::timeout},
                                       {Kind::rejected, Ending::rejected},
                                       {Kind::snoozes, Ending::snoozed},
                                       {Kind::throttles, Ending::throttled}};
  const auto trouble_for = [&](std::size_t suspects) {
    auto trouble = worker::trouble_of(endings.at(outcome_), "played", work.started, suspects);
    trouble->after = 300ms;
    return trouble;
  };
  std::vector<worker::Verdict> verdicts;
  const bool names_culprit = culprit_ != nullptr && outcome_ != Kind::hangs &&
                             work.tasks.size() > 1 && stage_.world.below(2) == 0;
  if (outcome_ == Kind::fine || names_culprit) {
    for (const core::Task& task : work.tasks) {
      const auto event = Referee::number_in(task.data);
      if (&task == culprit_) {
        verdicts.push_back({trouble_for(1)});
        stage_.referee.blame(policy_.name, event, endings.at(outcome_));
      } else {
        verdicts.emplace_back().output.add({.data = task.data});
        if (!must_run_again(task)) stage_.referee.succeeded(policy_.name, event);
      }
    }
  } else {
    const auto count = outcome_ == Kind::hangs ? suspects() : work.tasks.size();
    blame_if_alone(work, endings.at(outcome_), count);
    verdicts.push_back({trouble_for(count)});
    if (outcome_ == Kind::hangs) desk_.recall();
    for (; outcome_ == Kind::hangs && sent_.size() > 1; sent_.pop_back()) {
      const worker::Verdict innocent{
          worker::trouble_of(Ending::interrupted, {}, work.started, count)};
      desk_.finish(sent_.back(), {&innocent, 1});
    }
  }
  sent_.pop_front();
  desk_.finish(work, verdicts);
  start_next();
}

void PlayedWorker::interrupt() {
  desk_.recall();
  end_run();
  for (const worker::Work& work : std::exchange(sent_, {})) desk_.give_back(work);
  start_next();
}

void PlayedWorker::die() {
  end_run();
  const auto count = suspects();
  for (const worker::Work& work : std::exchange(sent_, {})) {
    blame_if_alone(work, Ending::orphaned, count);
    const worker::Verdict verdict{
        worker::trouble_of(Ending::orphaned, "died", work.started, count)};
    desk_.finish(work, {&verdict, 1});
  }
  is_closed_ = true;
  desk_.close(std::nullopt);
}

void PlayedWorker::fence() {
  if (!run_) return;
  (*run_)->ends = stage_.world.now();
  outcome_ = Kind::kills_worker;
}

}  // namespace spillway::simulation
