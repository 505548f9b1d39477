#include "jobs/feeder.hpp"

#include <fmt/format.h>

#include "driver/visit.hpp"
#include "text/units.hpp"

namespace spillway::jobs {
namespace {

struct Stopped {};
struct OutOfTime {};

template <class Value>
void keep_newest(std::vector<Value>& values, Value value) {
  constexpr std::size_t kept = 20;
  if (values.size() >= kept) values.erase(values.begin());
  values.push_back(std::move(value));
}

}  // namespace

Feeder::Feeder(Setup setup)
    : setup_{std::move(setup)},
      spec_{setup_.topology.jobs.at(setup_.job)},
      policy_{setup_.topology, setup_.job},
      schedule_{spec_},
      items_{setup_.store.stream(policy_.spec.from)},
      inputs_{setup_.make_inputs([this] { return attend(); })} {}

void Feeder::run() {
  saved_ = setup_.store.document(job_document(setup_.job));
  state_ = core::decode<JobState>(saved_);
  try {
    // A stored run comes first, so that a slot missed meanwhile is not skipped for one that is
    // over.
    state_.current ? check_store() : void(attend());
    setup_.looked();
    while (true) {
      wait_until([&] { return state_.current.has_value(); });
      work_through_run();
      end_run();
    }
  } catch (const Stopped&) {
    return;
  }
}

// While a lock is held, a run is not resumed again and again, each time with a call of its `list`.
void Feeder::check_store() {
  save();
  items_.append({}, setup_.store.patience().deadline());
}

system::Instant Feeder::attend() {
  if (setup_.stop.stop_requested()) throw Stopped{};
  const system::Moment now;
  if (now.steady >= run_deadline_) throw OutOfTime{};
  if (setup_.follows_schedule) take_tick();
  take_requests();
  // Slots are on the wall clock, which may step, so no wait is long.
  const Duration longest = std::chrono::seconds{state_.current ? 1 : 10};
  const Duration to_slot = setup_.follows_schedule ? next_slot_ - now.wall : longest;
  return std::min(run_deadline_, now.steady + std::min(longest, to_slot));
}

void Feeder::take_tick() {
  const Time now = system::wall_now();
  // After a small step back of the clock, slots that have run do not run again.
  const Duration believable = spec_.every.value_or(std::chrono::hours{3});
  if (spec_.schedule.empty() && !spec_.every) {
    next_slot_ = core::never;
  } else if (!state_.last_slot || *state_.last_slot > now + believable) {
    state_.last_slot = now - spec_.every.value_or(Duration{});
    next_slot_ = {};
    save();
  }
  if (now < next_slot_) return;
  if (const auto slot = schedule_.newest_due(state_.last_slot.value(), now)) {
    // After a long gap, `every` counts from this run, and not from a slot that was missed.
    const bool missed = spec_.every && *slot - *state_.last_slot > *spec_.every;
    state_.last_slot = missed ? now : *slot;
    const bool paused = setup_.store.route(setup_.job).progress().value().paused;
    paused ? void(++state_.skipped_runs) : trigger();
    save();
  }
  next_slot_ = schedule_.next_after(*state_.last_slot);
}

void Feeder::take_requests() {
  store::RouteStore& inbox = setup_.store.route(policy_.spec.from);
  while (const auto letter = inbox.next_letter()) {
    if (state_.answers.empty() || state_.answers.back().request != letter->id) {
      const bool was_running = state_.current.has_value();
      trigger();
      const auto run = state_.current.value().number + (state_.queued ? 1 : 0);
      keep_newest(state_.answers, {letter->id, run, was_running && !state_.queued});
      save();
    }
    inbox.withdraw(letter->id);
  }
}

void Feeder::trigger() {
  if (!state_.current) return begin_run();
  // A run that is over, and only being cleared up, overlaps nothing.
  const bool queues = spec_.overlap == Overlap::queue || !state_.current->outcome.empty();
  if (queues && !std::exchange(state_.queued, true)) return;
  ++state_.skipped_runs;
  setup_.notice("job_skipped", fmt::format("run {} is still going", state_.current->number));
}

void Feeder::begin_run() {
  const Time now = system::wall_now();
  const auto counters = setup_.store.route(setup_.job).progress().value().counters;
  state_.current =
      JobRun{.number = state_.runs + 1, .started = now, .deadline = now + spec_.run_timeout};
  state_.pins.reset();
  state_.done_before = counters.done;
  state_.demoted_before = counters.demoted;
}

void Feeder::wait_until(const std::function<bool()>& done) {
  while (!done()) {
    const auto until = attend();
    if (done()) return;
    setup_.sleep(until);
  }
}

void Feeder::work_through_run() {
  JobRun& run = state_.current.value();
  if (!run.outcome.empty()) return;
  setup_.notice(state_.pins ? "job_resumed" : "job_started", fmt::format("run {}", run.number));
  const system::Moment now;
  run_deadline_ = now.steady + std::min(run.deadline - now.wall, run.deadline - run.started);
  try {
    if (now.steady >= run_deadline_) throw OutOfTime{};
    if (state_.pins) {
      inputs_->restore(*state_.pins);
    } else {
      clear_items();
      state_.pins = inputs_->pin(run.deadline);
      save();
    }
    setup_.set_running(true);
    run.outcome = feed_pages();
  } catch (const RunFailed& failure) {
    run.outcome = "failed";
    run.error = failure.what();
  } catch (const OutOfTime&) {
    run.outcome = "timeout";
    run.error =
        "it reached its run_timeout of " + text::format_duration(run.deadline - run.started);
  }
  run_deadline_ = system::no_deadline;
  save();
}

std::string Feeder::feed_pages() {
  bookmark_ = items_.bookmark(paging_source);
  paging_ = core::decode<Paging>(bookmark_);
  if (paging_.run != state_.current.value().number) paging_ = {.run = state_.current->number};
  if (spec_.list.empty()) {
    Page only{.count = 1};
    const auto started = text::format_time(state_.current->started);
    only.items.add({{}, "run", spec_.format == Format::json ? '"' + started + '"' : started});
    add_page(only);
    wait_until([&] { return has_tried_all(true); });
    if (current_run(setup_.store, setup_.job, state_).dead == 0) return "done";
    throw RunFailed{"its attempts all failed; see its dead letter"};
  }
  for (bool is_last_look = false;;) {
    wait_until([&] { return has_tried_all(is_last_look); });
    Page page;
    try {
      page = inputs_->list(paging_.after);
    } catch (const RunFailed&) {
      wait_until([&] { return has_tried_all(true); });  // Earlier pages were good.
      throw;
    }
    const bool had_unseen = add_page(page) > 0;
    if (!had_unseen && is_last_look) return page.count >= spec_.page ? "stalled" : "done";
    is_last_look = !had_unseen;
  }
}

std::uint64_t Feeder::add_page(const Page& page) {
  if (page.count == 0) return 0;
  Paging next{paging_.run, paging_.pages + 1, paging_.items + page.count, page.last};
  const auto append = [&](std::string_view packed) {
    const store::Bookmark bookmark{paging_source, bookmark_, core::encode(next)};
    auto appended =
        items_.append({.packed = packed, .bookmark = bookmark}, setup_.store.patience().deadline());
    if (appended.conflict) give_way();
    bookmark_ = bookmark.next;
    return appended;
  };
  const auto appended = append(page.items.packed);
  if (appended.duplicates > 0) {
    next.items -= appended.duplicates;
    next.pages -= appended.stored == 0 ? 1 : 0;
    append({});
  }
  paging_ = next;
  return appended.stored;
}

bool Feeder::has_tried_all(bool with_retries) {
  const auto progress = setup_.store.route(setup_.job).progress().value();
  if (!progress.open.empty() || progress.cursor < items_.bounds().last) return false;
  // An outage demotes nothing, so the run waits for it only as long as one item's retries take.
  const bool hopeless =
      progress.outage && progress.outage->probes >= policy_.spec.retry.max_attempts;
  return !with_retries || progress.counters.aside == 0 || hopeless;
}

void Feeder::end_run() {
  setup_.set_running(false);
  inputs_->end_run(state_.pins);
  const auto progress = setup_.store.route(setup_.job).progress().value();
  if (!has_tried_all(false) || progress.counters.aside > 0 || progress.outage) {
    driver::send_request(setup_.store, setup_.topology, setup_.job,
                         {.kind = driver::Request::Kind::abandon},
                         {std::chrono::seconds{10}, setup_.stop});
  }
  JobRun run = current_run(setup_.store, setup_.job, state_);
  run.ended = system::wall_now();
  if (run.outcome == "stalled") {
    run.error = "list gives a full page of items that this run has tried";
    if (run.dead == 0)
      run.error += "; it must leave out those that are done, or go on from $SPILLWAY_AFTER";
  }
  keep_newest(state_.history, run);
  ++state_.runs;
  state_.current.reset();
  if (std::exchange(state_.queued, false)) begin_run();
  save();
  setup_.notice(
      "job_" + run.outcome,
      fmt::format("run {}: {}, {} done, {} dead{}{}", run.number, text::counted(run.pages, "page"),
                  run.done, run.dead, run.error.empty() ? "" : "; ", run.error));
  clear_items();
}

void Feeder::save() {
  const store::Document next{job_document(setup_.job), core::encode(state_)};
  if (!setup_.store.swap_document(next, saved_)) give_way();
  saved_ = next.body;
}

void Feeder::give_way() const {
  throw store::OwnershipLost{fmt::format("another node has gone on with job {}", setup_.job)};
}

// The stream's ids are what the run has seen.
void Feeder::clear_items() {
  const store::Bounds bounds = items_.bounds();
  if (bounds.first > bounds.last) return;
  save();  // If this feeder was replaced, those may be the items of a later run.
  while (items_.trim_before(bounds.last + 1)) attend();
}

}  // namespace spillway::jobs
