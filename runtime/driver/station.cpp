#include "driver/station.hpp"

#include <algorithm>

#include "driver/route_setup.hpp"

namespace spillway::driver {
namespace {

/// Of many nodes one often ends by no event's fault, so no event pays for the first that it sees.
constexpr core::CrashScene first_death{.claimed = 2};

}  // namespace

Station::Station(Setup setup) : setup_{std::move(setup)}, slots_(policy_.workers) {}

void Station::open_slot(std::uint32_t slot) { has_news_ = slots_.at(slot).open = true; }

void Station::report(core::Report report) {
  Slot& slot = slots_.at(report.slot);
  slot.unanswered -= std::min(slot.unanswered, report.results.size());
  if (report.closed) slot = {.closed_in = sealed_ + 1, .lapses = slot.lapses};
  // Attempts are killed when the lease lapses, which is no event's fault.
  if (fleet_.is_shared() && slot.lapses != fleet_.standing().lapses) {
    static const auto interrupted =
        std::make_shared<const core::Trouble>(core::Trouble{{.outcome = Ending::interrupted}});
    for (core::Result& result : report.results) {
      if (result.trouble) result.trouble = interrupted;
    }
  }
  reports_.push_back(std::move(report));
  has_news_ = true;
}

Duration Station::slack_after(const core::Report& report) const {
  constexpr Duration most = std::chrono::milliseconds{8};
  const auto is_plain = [](const core::Result& result) {
    return result.started && !result.trouble;
  };
  if (report.closed || report.stalled || report.results.empty() ||
      !std::all_of(report.results.begin(), report.results.end(), is_plain)) {
    return {};
  }
  const auto running = std::int64_t{policy_.attempts_per_worker} * policy_.spec.batch;
  std::int64_t queued = INT32_MAX;
  for (std::size_t slot = 0; slot < slots_.size() && queued > 0; ++slot) {
    const auto answered = slot == report.slot ? std::ssize(report.results) : 0;
    queued =
        std::min(queued, static_cast<std::int64_t>(slots_[slot].unanswered) - answered - running);
  }
  return std::clamp(report.busy * queued / std::ssize(report.results) * 2 / 3, Duration{}, most);
}

void Station::offer(core::Slice slice) {
  if (driver_) driver_->offer(std::move(slice));
}

void Station::check_inbox() {
  if (driver_) driver_->check_inbox();
}

void Station::retire() { has_news_ = is_retired_ = true; }

void Station::close() {
  for (std::uint32_t slot = 0; slot < slots_.size(); ++slot) report({.slot = slot, .closed = true});
  doubts_lead_ = is_closed_ = true;
}

void Station::announce(bool runs) {
  if (fleet_.is_shared() && announced_ != runs)
    note_runs_here(setup_.store, setup_.route, setup_.topology.node, runs ? session_ : 0);
  announced_ = runs;
}

bool Station::has_work_out() const {
  return std::any_of(slots_.begin(), slots_.end(), [](auto& slot) { return slot.unanswered > 0; });
}

bool Station::has_unsaved_results() const {
  const auto any_in = [](const std::vector<core::Report>& reports) {
    return std::any_of(reports.begin(), reports.end(), [](auto& r) { return !r.results.empty(); });
  };
  return any_in(reports_) ||
         std::any_of(unsaved_.begin(), unsaved_.end(), [&](auto& b) { return any_in(b->reports); });
}

RouteDriver::Orders Station::turn(system::Moment moment, bool may_start) {
  const store::Standing before = std::exchange(standing_, fleet_.standing());
  if (standing_.session != session_) {
    throw Error{"the node was silent for longer than its lease, and has lost its claims"};
  }
  has_news_ = has_news_ || standing_.has_lapsed != before.has_lapsed;
  // The store tells of a vacant lead only if the route has ever had one.
  if (!driver_ && (before.has_lapsed || standing_.roster != before.roster)) doubts_lead_ = true;
  if (!announced_) announce(true);
  if (permits_ && permits_->is_disowned()) step_down();
  if (doubts_lead_) try_to_lead(moment);
  seal_bulletin();

  RouteDriver::Orders orders;
  try {
    if (driver_) orders = take_lead_turn(moment, may_start);
  } catch (const store::OwnershipLost&) {
    if (!fleet_.is_shared()) throw;
    step_down();
    orders.next_turn = Duration::zero();
  }
  if (!driver_ && fleet_.is_shared()) exchange_mail();
  pass_on(orders.work);
  if (is_closed_ && !has_news_ && unsaved_.empty()) announce(false);
  if (has_news_ || has_mail_) orders.next_turn = Duration::zero();
  return orders;
}

void Station::try_to_lead(system::Moment moment) {
  store::Store& store = setup_.store;
  if (!driver_) {
    // After a reload, the route whose state it takes over may only just have stopped.
    if (!store.route(setup_.route).progress()) {
      if (is_retired_) return;
      ensure_state(store, store.routes(), setup_.topology, setup_.route);
    }
    // One node leads all the routes that have limits, and so can keep every budget in its memory.
    const bool has_limits = !policy_.spec.limit.empty();
    auto ownership = fleet_.try_to_lead(setup_.route, has_limits ? "@limits" : setup_.route);
    doubts_lead_ = ownership != nullptr;
    if (!ownership) return;
    auto permits = setup_.limits.permits_for(setup_.topology, setup_.route);
    const core::CrashScene crash = fleet_.is_shared() ? first_death : setup_.crash;
    driver_.emplace(RouteDriver::Setup{store, setup_.topology, setup_.route, *permits, session_,
                                       crash, setup_.seed},
                    std::move(ownership), moment);
    permits_ = std::move(permits);
    given_to_driver_ = 0;
    roster_.reset();
  }
  // A bulletin makes a commit, which shows whether it still leads.
  has_news_ = true;
  doubts_lead_ = false;
}

void Station::seal_bulletin() {
  if (!std::exchange(has_news_, false)) return;
  auto bulletin = std::make_shared<core::Bulletin>(
      core::Bulletin{setup_.topology.node, session_, setup_.number, ++sealed_,
                     static_cast<std::uint32_t>(slots_.size()), std::exchange(reports_, {})});
  // A job's items run beside its pins, on the node that leads it.
  const bool takes_work = !is_retired_ && !standing_.has_lapsed && (driver_ || !is_job_);
  for (std::uint32_t slot = 0; takes_work && slot < slots_.size(); ++slot) {
    if (slots_[slot].open) bulletin->open.push_back(slot);
  }
  unsaved_.push_back(std::move(bulletin));
}

RouteDriver::Orders Station::take_lead_turn(system::Moment moment, bool may_start) {
  // Its own earlier bulletins, and the last words of a node that has ended, may be in the mail.
  has_mail_ = fleet_.is_shared() && (has_mail_ || roster_ != standing_.roster);
  if (has_mail_) exchange_mail();
  if (!has_mail_) {
    for (const auto& bulletin : unsaved_) {
      if (bulletin->number > given_to_driver_) driver_->hear(bulletin);
    }
    given_to_driver_ = sealed_;
    if (roster_ != standing_.roster) {
      driver_->set_roster(*standing_.roster, fleet_.is_shared() ? scene_of_deaths() : setup_.crash);
      roster_ = standing_.roster;
    }
  }
  auto orders = driver_->turn(moment, may_start);
  const bool is_own = orders.work.station == setup_.number;
  while (is_own && !unsaved_.empty() && unsaved_.front()->number <= orders.work.heard) {
    unsaved_.pop_front();
  }
  orders.work.roll_call = false;
  received_.push_back(std::exchange(orders.work, {}));
  return orders;
}

// The first lead to find a session ended records what it held, before any takes those claims back.
core::CrashScene Station::scene_of_deaths() {
  store::Store& store = setup_.store;
  core::CrashScene worst = first_death;
  const auto progress = store.route(setup_.route).progress().value();
  for (const core::Seat& seat : progress.seats) {
    if (!standing_.roster->has_ended(seat.session)) continue;
    const auto name = "death/" + std::to_string(seat.session);
    if (store.document(name).empty()) {
      core::CrashScene scene;
      for (const auto& [route, saved] : store.routes()) scene.add(saved, seat.session);
      store.swap_document({name, core::encode(scene), system::wall_now() + std::chrono::hours{24}},
                          {});
    }
    const auto scene = core::decode<core::CrashScene>(store.document(name));
    worst.suspected_before = std::max(worst.suspected_before, scene.suspected_before);
  }
  return worst;
}

// The next lead may or may not have the last commit. It gives this node nothing until it has heard
// that the claims of that commit never started, so those words can be taken for no other claims.
void Station::step_down() {
  if (const auto* work = driver_->work_in_doubt()) {
    for (const core::Assignment& assignment : work->assignments) {
      if (!is_void(assignment, *work)) hand_back(assignment);
    }
  }
  for (const auto& bulletin : unsaved_) bulletin->open.clear();
  permits_->disown();
  permits_.reset();
  driver_.reset();
  has_news_ = has_mail_ = doubts_lead_ = true;
  seal_bulletin();
}

void Station::exchange_mail() {
  store::Exchange exchange{setup_.route, session_, read_through_, driver_.has_value()};
  if (!driver_) {
    for (const auto& bulletin : unsaved_) exchange.to_lead.push_back(core::encode(*bulletin));
  }
  if (exchange.to_lead.empty() && !has_mail_) return;
  auto letters = fleet_.exchange(exchange);
  if (!driver_) unsaved_.clear();
  has_mail_ = letters.size() >= store::Fleet::letters_at_once;
  for (store::Mail& letter : letters) {
    if (letter.session == store::Mail::for_lead) {
      driver_->hear(letter);
      continue;
    }
    read_through_ = letter.id;
    const auto bytes = std::make_shared<const std::string>(std::move(letter.body));
    core::Dispatch& work = received_.emplace_back(core::decode<core::Dispatch>(*bytes));
    for (core::Assignment& assignment : work.assignments) assignment.storage = {bytes};
  }
}

void Station::pass_on(core::Dispatch& work) {
  // The store may have taken long to answer.
  const store::Standing now = fleet_.standing();
  const Time time = now.on_store(system::steady_now());
  const bool may_work = !is_retired_ && !now.has_lapsed && now.session == session_;
  for (core::Dispatch& received : std::exchange(received_, {})) {
    if (received.station != setup_.number) continue;
    has_news_ = has_news_ || received.roll_call;
    work.recall = work.recall || received.recall;
    work.interrupt = work.interrupt || received.interrupt;
    if (received.interrupt_slot) work.interrupt_slot = received.interrupt_slot;
    const auto validity = received.validity.value_or(core::Validity{time, time, time});
    for (core::Assignment& assignment : received.assignments) {
      if (is_void(assignment, received)) continue;
      if (!may_work || validity.start_by < time) {
        hand_back(assignment);
        continue;
      }
      Slot& slot = slots_[assignment.slot];
      slot.lapses = now.lapses;
      if (validity.is_late(time)) {
        reports_.push_back({.slot = assignment.slot, .delay = time - validity.granted});
        has_news_ = true;
      }
      slot.unanswered += assignment.tasks.size();
      work.assignments.push_back(std::move(assignment));
    }
  }
}

// The lead takes back all that a slot had when it hears that its worker has ended.
bool Station::is_void(const core::Assignment& assignment, const core::Dispatch& with) const {
  return with.heard < slots_.at(assignment.slot).closed_in;
}

void Station::hand_back(const core::Assignment& assignment) {
  core::Report& report = reports_.emplace_back(core::Report{.slot = assignment.slot});
  for (const core::Task& task : assignment.tasks) report.results.push_back({task.ticket, false});
  has_news_ = true;
}

}  // namespace spillway::driver
