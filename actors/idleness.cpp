// How a runtime tells that it has no work left.

#include <fmt/format.h>

#include "actors/internals.hpp"
#include "inspect/work_left.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway {
namespace {

/// How long a worker may fail to start before `wait_idle` gives up.
constexpr Duration start_patience = std::chrono::seconds{5};

}  // namespace

Idle Runtime::Internals::look_for_work(system::Instant asked) {
  const auto current = topology();
  const auto caught_up = context_->caught_up.get();
  std::string unread;
  for (const auto& [name, spec] : current->streams) {
    const auto at = caught_up.find(name);
    if (!spec.follow.empty() && (at == caught_up.end() || at->second < asked)) {
      unread = fmt::format("stream {} is reading {}", name, spec.follow);
    }
    if (topology::is_job_stream(name) && at == caught_up.end() && options_.only_job.empty())
      unread = "a job is starting";
  }
  inspect::WorkLeft left;
  try {
    left = inspect::work_left(*store_, *current, board_.routes_waiting_for_store());
  } catch (const StoreBusy& error) {
    left.what = error.what();
  }
  if (left.is_endless_outage) return {Idle::Status::outage, left.what};
  if (left.is_all_damaged) return {Idle::Status::damaged, left.what};
  if (left.what.empty() && unread.empty()) return {};
  for (const auto& [name, wiring] : routes_.get()) {
    const auto failure = wiring->start_failure.get();
    if (failure && failure->latest - failure->since > start_patience) {
      return {Idle::Status::cannot_start, fmt::format("route {}: {}", name, failure->error)};
    }
  }
  return {Idle::Status::timed_out, left.what.empty() ? unread : left.what};
}

Idle Runtime::Internals::wait_idle(std::optional<Duration> timeout, const std::stop_token& stop) {
  if (!has_started()) throw UsageError{"wait_idle needs a runtime that has started"};
  const auto asked = system::steady_now();
  const auto deadline = timeout ? asked + text::bounded(*timeout) : system::no_deadline;
  const auto current = topology();
  for (const auto& [name, spec] : current->streams) board_.ring(actors::follow_topic(name));
  const std::stop_callback on_stop{stop, [this] { board_.changed(); }};
  for (std::uint64_t seen = board_.wait_for_change(0, {});;) {
    Idle idle = look_for_work(asked);
    const Duration left = deadline - system::steady_now();
    if (idle.status != Idle::Status::timed_out || left <= Duration::zero()) return idle;
    if (stop.stop_requested() || !is_running()) return {Idle::Status::stopped, idle.why};
    seen = board_.wait_for_change(seen, std::min<Duration>(left, std::chrono::milliseconds{100}));
  }
}

}  // namespace spillway
