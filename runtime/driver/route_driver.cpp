#include "driver/route_driver.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "driver/pager.hpp"
#include "ingest/intake.hpp"
#include "system/host.hpp"

namespace spillway::driver {

RouteDriver::RouteDriver(const Setup& setup, std::unique_ptr<store::Ownership> ownership,
                         system::Moment now)
    : setup_{setup},
      policy_{setup.topology, setup.route},
      state_{setup.store.route(setup.route)},
      log_{setup.store.stream(policy_.spec.from)},
      ownership_{std::move(ownership)},
      opened_{now} {
  // The route's clock goes on from where it was: steps of the wall clock that an owner saw are
  // left out, and it never runs backwards.
  const auto progress = state_.progress().value();
  route_time_at_opening_ = std::max(now.wall + progress.clock_lead, progress.committed);
}

core::Now RouteDriver::clock(system::Moment moment) const {
  const Duration elapsed = moment.steady - opened_.steady;
  return {route_time_at_opening_ + elapsed, moment.wall,
          std::max(moment.wall - opened_.wall - elapsed, Duration::zero())};
}

void RouteDriver::hear(const store::Mail& letter) {
  hear(std::make_shared<core::Bulletin>(core::decode<core::Bulletin>(letter.body)));
  read_mail_.push_back(letter.id);
}

RouteDriver::Orders RouteDriver::turn(system::Moment moment, bool may_start) {
  const core::Now now = clock(moment);
  try {
    if (!route_) restore(now);
  } catch (const store::Damaged&) {
    if (!load_cursor_move(now)) throw;
    return move_cursor(now);
  }
  if (!pending_ && half_loaded_) finish(now, false, {});
  if (pending_) {
    Orders orders = commit();
    orders.next_turn = Duration::zero();
    return orders;
  }
  if (is_moving_cursor() && (!setup_.session || route_->claimed() == 0)) return move_cursor(now);

  half_loaded_ = true;
  load(now);
  Pending pending;
  setup_.permits.begin_turn();
  apply_inputs(now, pending);
  apply_request(now, pending);
  finish(now, may_start && !is_moving_cursor(), std::move(pending));
  return commit();
}

void RouteDriver::restore(core::Now now) {
  core::Progress progress = state_.progress().value();
  if (progress.laning != policy_.laning) {
    progress.laning = policy_.laning;
    ownership_->commit({.progress = &progress, .relane = true});
  }
  setup_.permits.begin_loading();
  const auto marked_rows = progress.marked_rows;
  auto route =
      std::make_unique<core::Route>(policy_, std::move(progress), setup_.permits, setup_.seed);
  // Open events come before any row, so that no lane runs a row ahead of them.
  Pager pager{*route, state_, now};
  while (route->window().is_rereading()) {
    pager.load(read_slice(log_, route->demand().value(), filter_));
  }
  pager.load_marked_rows(marked_rows);
  if (setup_.session) seats_.begin(*route, now);
  route_ = std::move(route);
  half_loaded_ = true;
}

bool RouteDriver::drain_once() {
  const auto demand = route_->demand();
  if (!demand) return false;
  auto slice = read_slice(log_, *demand, filter_);
  if (!slice.has_news()) return false;
  offer(std::move(slice));
  return true;
}

void RouteDriver::load(core::Now now) {
  load_request(now);
  Pager pager{*route_, state_, now};
  for (; !slices_.empty(); slices_.erase(slices_.begin())) pager.load(slices_.front());
  if (request_ && request_->request.kind == Request::Kind::demote)
    pager.load_rows_of(request_->request.target);
  pager.load_due();
}

void RouteDriver::apply_inputs(core::Now now, Pending& pending) {
  const auto throttled = route_->progress().counters.throttled;
  for (const core::Report& report : std::exchange(reports_, {})) {
    route_->hear(report, report.slot, now);
  }
  for (const auto slot : std::exchange(opening_, {})) route_->set_slot(slot, true);
  for (const auto& bulletin : std::exchange(bulletins_, {})) seats_.hear(*route_, *bulletin, now);
  pending.commit.read_mail = std::exchange(read_mail_, {});
  if (const auto roster = std::exchange(roster_, {})) seats_.check(*route_, *roster, now);
  pending.orders.work.recall = route_->progress().counters.throttled > throttled &&
                               policy_.laning != core::Laning::limited_keys;
}

void RouteDriver::finish(core::Now now, bool may_start, Pending pending) {
  auto effects = route_->finish_turn(now, may_start);
  pending.commit.changes = std::move(effects.changes);
  pending.orders.work.assignments = std::move(effects.assignments);
  if (setup_.session) address_work(pending);
  if (effects.next_turn != core::never) pending.orders.next_turn = effects.next_turn - now.route;
  const bool waits_for_workers = is_moving_cursor() && setup_.session && route_->claimed() > 0;
  if (has_request() && !waits_for_workers) pending.orders.next_turn = Duration::zero();
  add_parcels(pending.commit);
  pending.commit.stamp = system::random_id();
  pending_ = std::move(pending);
  half_loaded_ = false;
}

void RouteDriver::address_work(Pending& pending) {
  core::Dispatch all = std::exchange(pending.orders.work, {});
  all.validity = setup_.permits.validity();
  all.roll_call = !std::exchange(has_called_roll_, true);
  for (const core::Seat& seat : route_->progress().seats) {
    core::Dispatch share = core::Seats::take_share(seat, all);
    if (seat.session == setup_.session) {
      pending.orders.work = std::move(share);
    } else if (!share.empty()) {
      pending.commit.mail.push_back({0, seat.session, core::encode(share)});
    }
  }
}

RouteDriver::Orders RouteDriver::commit() {
  auto& [commit, orders] = pending_.value();
  setup_.permits.end_turn();
  commit.progress = &route_->progress();
  if (commit.changes.any || !commit.mail.empty()) ownership_->commit(commit);
  orders.notices = std::move(commit.changes.notices);
  orders.has_parcels = !commit.parcels.empty();
  return std::move(std::exchange(pending_, std::nullopt)->orders);
}

void RouteDriver::add_parcels(store::Commit& commit) const {
  core::Changes& changes = commit.changes;
  if (!changes.output.empty()) {
    commit.parcels.push_back(
        {0, system::random_id(), policy_.spec.to, std::move(changes.output.packed)});
  }
  const std::string& target = policy_.spec.dead_to;
  if (target.empty() || changes.put_dead.empty()) return;
  ingest::Intake intake{setup_.topology.streams.at(target)};
  core::EventBatch batch;
  for (const core::DeadRow& dead : changes.put_dead) {
    DeadLetter letter = dead_letter_of(dead, policy_.name, policy_.spec.from);
    const ingest::Labels labels{.fallback_key = dead.row.key};
    auto problem = intake.add(batch, dead_letter_json(letter, policy_.stream.format), labels);
    if (!problem) continue;
    letter.data.clear();
    letter.attempts.clear();
    const bool told = !intake.add(batch, dead_letter_json(letter, Format::text), labels);
    changes.notices.push_back(
        {dead.died, "dead_to", policy_.name,
         fmt::format("{} {} {}: it is {}", target,
                     told ? "gets no data and no attempts for" : "cannot hear of", letter.event,
                     *problem)});
  }
  if (!batch.empty())
    commit.parcels.push_back({0, system::random_id(), target, std::move(batch.packed)});
}

}  // namespace spillway::driver
