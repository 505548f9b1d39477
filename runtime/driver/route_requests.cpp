// How a RouteDriver carries out people's commands.

#include <fmt/format.h>

#include <algorithm>

#include "driver/route_driver.hpp"

namespace spillway::driver {

void RouteDriver::take_letter(core::Now now) {
  if (const auto letter = state_.next_letter()) {
    request_.emplace(RequestInHand{letter->id, core::decode<Request>(letter->body), now.wall});
  }
}

void RouteDriver::load_request(core::Now now) {
  if (!request_ && inbox_rung_) {
    take_letter(now);
    inbox_rung_ = request_.has_value();
  }
  const auto kind = request_ ? std::optional{request_->request.kind} : std::nullopt;
  if (kind == Request::Kind::retry_dead || kind == Request::Kind::drop_dead) {
    if (!request_->scan)
      request_->scan.emplace(state_, route_->progress(), request_->request.filter);
    if (request_->page.empty()) request_->page = request_->scan->next_page();
  }
}

bool RouteDriver::load_cursor_move(core::Now now) {
  take_letter(now);
  if (!is_moving_cursor()) request_.reset();
  return request_.has_value();
}

void RouteDriver::apply_request(core::Now now, Pending& pending) {
  if (!request_) return;
  using enum Request::Kind;
  const auto kind = request_->request.kind;
  if (kind == seek || kind == abandon) {
    pending.orders.work.interrupt = true;
    return;
  }
  if (kind == pause || kind == resume) {
    route_->edit_progress().paused = kind == pause;
    route_->notice(kind == pause ? "paused" : "resumed", "by a command");
    pending.orders.work.recall = true;
  }
  if (kind == hurry) {
    route_->hurry(now);
    pending.commit.hurry = true;
    request_->reply.count = route_->progress().counters.retrying;
  }
  if (const auto* entry =
          kind == demote ? route_->demote(request_->request.target, now) : nullptr) {
    // With no worker to end, a claim stays until its consumer or the next runtime deals with it.
    if (setup_.session) pending.orders.work.interrupt_slot = entry->mark.worker;
    request_->reply.count = setup_.session || !entry->mark.worker ? 1 : 0;
  }
  for (core::DeadRow& dead : std::exchange(request_->page, {})) {
    // One that died while the request was being applied is not part of it.
    if (dead.died > request_->began && dead.died <= now.wall) continue;
    ++request_->reply.count;
    if (kind == retry_dead) {
      route_->revive(std::move(dead), now);
    } else {
      route_->drop(dead.row.position);
    }
  }
  if (request_->scan && !request_->scan->at_end()) return;
  route_->edit_progress();
  pending.commit.replies.push_back({request_->id, core::encode(request_->reply)});
  request_.reset();
}

bool RouteDriver::is_moving_cursor() const {
  return request_ && (request_->request.kind == Request::Kind::seek ||
                      request_->request.kind == Request::Kind::abandon);
}

// Works on the stored state, which is whole at every step, and then builds the core anew.
RouteDriver::Orders RouteDriver::move_cursor(core::Now now) {
  RequestInHand& in_hand = request_.value();
  const bool abandons = in_hand.request.kind == Request::Kind::abandon;
  route_.reset();
  slices_.clear();
  core::Progress progress = state_.progress().value();
  Orders orders{.next_turn = Duration::zero()};

  for (core::Position from = 0; abandons && progress.counters.retrying > 0;) {
    auto rows = state_.rows_from(from, 1000);
    if (rows.empty()) break;
    from = rows.back().position + 1;
    store::Commit commit{.progress = &progress};
    for (core::Row& row : rows) core::bury_if_failed(std::move(row), progress, commit.changes, now);
    add_parcels(commit);
    ownership_->commit(commit);
    orders.has_parcels = orders.has_parcels || !commit.parcels.empty();
  }

  const store::Bounds bounds = log_.bounds();
  const auto target = std::clamp(abandons ? bounds.last + 1 : in_hand.request.target, bounds.first,
                                 bounds.last + 1);
  const auto position = core::position_of(progress.generation, target);
  // A seek to the oldest event skips nothing, not even a retry that is older than the stream.
  const auto discard_from = target == bounds.first && target <= bounds.last ? position : 0;
  const auto sought = core::seek(progress, target, state_.count_rows_from(position),
                                 state_.count_rows_from(discard_from));
  progress.landmarks = landmarks_before(log_, target);
  in_hand.reply = {0, sought.skipped, sought.replayed, target};
  orders.notices.push_back({now.wall, "seek", policy_.name,
                            fmt::format("goes on from {}:{}; skipped {}, replays {}",
                                        progress.stream, target, sought.skipped, sought.replayed)});
  ownership_->commit({.progress = &progress,
                      .changes = {.notices = orders.notices, .needs_sync = true},
                      .replies = {{in_hand.id, core::encode(in_hand.reply)}},
                      .discard_from = discard_from,
                      .relane = true});
  request_.reset();
  restore(now);
  return orders;
}

}  // namespace spillway::driver
