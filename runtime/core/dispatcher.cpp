#include "core/dispatcher.hpp"

#include <algorithm>

namespace spillway::core {
namespace {

bool may_share_attempt(const Entry& first, const Entry& other) {
  return !other.history && other.mark.batch_limit == first.mark.batch_limit && !other.mark.alone &&
         other.mark.crashes < crashes_before_isolation;
}

}  // namespace

void add_task(Assignment& assignment, const Entry& entry) {
  assignment.tasks.push_back({.ticket = {entry.serial, entry.index, entry.position},
                              .offset = offset_of(entry.position),
                              .key = entry.key,
                              .data = entry.data,
                              .attempt = entry.history ? entry.history->failures + 1 : 1,
                              .opens_attempt = entry.opens_attempt});
  if (assignment.storage.empty() || assignment.storage.back() != entry.storage->bytes) {
    assignment.storage.push_back(entry.storage->bytes);
  }
}

std::vector<Assignment> Dispatcher::dispatch(Now now) {
  now_ = now;
  limited_ = parts_.throttled_until > now.route;
  next_wake_ = limited_ ? parts_.throttled_until : never;
  starved_ = false;

  std::vector<Assignment> assignments;
  const auto indices = parts_.slots.with_room();
  const auto least_share = parts_.slots.least_share();
  bool draining_one = false;
  for (std::size_t i = 0; i < indices.size() && !limited_; ++i) {
    Assignment assignment{.slot = indices[i]};
    const Slot& slot = parts_.slots[indices[i]];
    for (Queue* queue = nullptr; slot.events == 0 && (queue = next_alone()) != nullptr;) {
      give_alone(assignment, *queue);
    }
    if (!slot.exclusive && !draining_one && next_alone() != nullptr) {
      draining_one = true;  // It gets nothing more, so that it becomes free for that event.
    } else if (!slot.exclusive) {
      const auto sharers = (indices.size() - i) * parts_.policy.spec.batch;
      const auto share = (parts_.ready.ordinary() + sharers - 1) / sharers;
      fill(assignment, std::max(static_cast<std::uint32_t>(share), least_share));
      starved_ = starved_ || (!limited_ && slot.attempts < parts_.policy.attempts_per_worker);
    }
    if (!assignment.tasks.empty()) assignments.push_back(std::move(assignment));
  }
  // An even share is a guess: small batches and lanes may have left more that is ready.
  if (!assignments.empty() && next_ordinary() != nullptr && !parts_.slots.with_room().empty()) {
    wake_at(now.route);
  }
  return assignments;
}

void Dispatcher::rest() {
  starved_ = false;
  if (!parts_.isolated_serial) parts_.permits.end_isolation();
}

void Dispatcher::fill(Assignment& assignment, std::uint32_t attempts) {
  const Slot& slot = parts_.slots[assignment.slot];
  assignment.tasks.reserve(
      std::min<std::size_t>({attempts, parts_.slots.room(slot), parts_.ready.ordinary()}));
  // A handler's thread works in order and stops at a failure, so it can queue a key's next events.
  const bool queues_keys = !parts_.policy.spec.handler.empty();
  while (attempts > 0 && parts_.slots.room(slot) > 0) {
    Queue* queue = next_ordinary();
    if (queue == nullptr) return;
    const Entry* last = open_attempt(assignment, *queue);
    if (last == nullptr) continue;
    --attempts;
    while (queues_keys && parts_.ready.ordinary() == 0 && parts_.slots.room(slot) > 0) {
      Entry* next = take_follower(assignment, *last, true);
      if (next == nullptr) break;
      last = fill_batch(assignment, *next, nullptr);
    }
  }
}

void Dispatcher::give_alone(Assignment& assignment, Queue& queue) {
  const bool isolated = &queue == &parts_.ready.isolated;
  const Entry* entry = open_attempt(assignment, queue);
  if (entry != nullptr) parts_.slots.make_exclusive(parts_.slots[assignment.slot]);
  if (isolated && entry != nullptr) parts_.isolated_serial = entry->serial;
  if (isolated && entry == nullptr) parts_.permits.end_isolation();
}

Dispatcher::Queue* Dispatcher::next_alone() {
  ReadyQueues& ready = parts_.ready;
  if (limited_) return nullptr;
  if (!ready.isolated.empty() && !parts_.isolated_serial) {
    if (parts_.permits.begin_isolation()) return &ready.isolated;
    wake_at(now_.route + std::chrono::milliseconds{10});
  }
  if (parts_.slots.exclusive_count() >= std::max(parts_.slots.workers() / 2, 1U)) return nullptr;
  if (!ready.suspects.empty()) return &ready.suspects;
  // An event that always hangs must take neither a lone worker nor an outage's probes for itself.
  const bool others_turn = parts_.outage.active() ? last_retry_was_slow_ && !ready.retries.empty()
                                                  : parts_.slots.workers() == 1 &&
                                                        retry_went_last_ && ready.ordinary() > 0;
  return !ready.slow_retries.empty() && !others_turn && may_retry() ? &ready.slow_retries : nullptr;
}

Dispatcher::Queue* Dispatcher::next_ordinary() {
  ReadyQueues& ready = parts_.ready;
  if (limited_) return nullptr;
  if (!ready.urgent.empty()) return &ready.urgent;
  const bool fresh_turn = retry_went_last_ && !ready.fresh.empty();
  if (!ready.retries.empty() && !fresh_turn && may_retry()) return &ready.retries;
  return ready.fresh.empty() ? nullptr : &ready.fresh;
}

bool Dispatcher::may_retry() {
  // Retries would spend their budgets while first attempts find out whether this is an outage.
  if (parts_.outage.suspected() && !parts_.ready.fresh.empty()) return false;
  const Time resume = parts_.outage.retries_resume();
  if (resume > now_.route) wake_at(resume);
  return resume <= now_.route;
}

Entry* Dispatcher::open_attempt(Assignment& assignment, Queue& queue) {
  Entry& first = *queue.front();
  if (!take_first(assignment, queue, true)) return nullptr;
  retry_went_last_ = &queue == &parts_.ready.retries || &queue == &parts_.ready.slow_retries;
  if (retry_went_last_) {
    parts_.outage.retry_started(first.serial);
    last_retry_was_slow_ = &queue == &parts_.ready.slow_retries;
  }
  return fill_batch(assignment, first, &queue);
}

Entry* Dispatcher::fill_batch(Assignment& assignment, Entry& first, Queue* queue) {
  std::uint32_t room = parts_.policy.spec.batch - 1;
  if (first.mark.batch_limit != 0) room = std::min(room, first.mark.batch_limit - 1);
  Entry* last = &first;
  if (!may_share_attempt(first, first)) return last;
  while (room > 0 && !limited_) {
    if (Entry* next = take_follower(assignment, *last, false)) {
      last = next;
    } else if (queue == nullptr || queue->empty() || !may_share_attempt(first, *queue->front())) {
      break;
    } else if (Entry* other = queue->front(); take_first(assignment, *queue, false)) {
      last = other;
    } else {
      continue;
    }
    --room;
  }
  return last;
}

bool Dispatcher::take_first(Assignment& assignment, Queue& queue, bool opens_attempt) {
  Entry& entry = *queue.front();
  if (is_expired(entry)) {
    queue.pop_front();
    parts_.demote(entry, Reason::expired, now_);
    return false;
  }
  Permit permit = parts_.permits.acquire(entry.key, entry.data, opens_attempt);
  const Time until = permit.wait ? now_.route + *permit.wait : never;
  if (permit.verdict == Permit::Verdict::route_waits ||
      (permit.verdict == Permit::Verdict::key_waits && entry.lane == nullptr)) {
    limited_ = true;
    wake_at(until);
    return false;
  }
  queue.pop_front();
  if (permit.verdict == Permit::Verdict::key_waits) {
    parts_.lanes.block(entry, until);
  } else if (permit.verdict == Permit::Verdict::impossible) {
    parts_.reject(entry, std::move(permit.why), now_);
  } else {
    entry.permit = permit.handle;
    claim(assignment, entry, opens_attempt);
    parts_.lanes.started(entry, now_.route);
  }
  return permit.verdict == Permit::Verdict::granted;
}

Entry* Dispatcher::take_follower(Assignment& assignment, const Entry& entry, bool opens_attempt) {
  Entry* next = parts_.lanes.follower(entry);
  if (next == nullptr || !may_share_attempt(entry, *next) || is_expired(*next)) return nullptr;
  const Permit permit = parts_.permits.acquire(next->key, next->data, opens_attempt);
  if (permit.verdict != Permit::Verdict::granted) return nullptr;
  next->permit = permit.handle;
  ++next->lane->out;
  claim(assignment, *next, opens_attempt);
  return next;
}

void Dispatcher::claim(Assignment& assignment, Entry& entry, bool opens_attempt) {
  parts_.slots.claim(assignment.slot, entry, opens_attempt);
  parts_.ledger.note_claim();
  add_task(assignment, entry);
}

bool Dispatcher::is_expired(const Entry& entry) const {
  const auto& limit = parts_.policy.spec.expire_after;
  if (!limit || (entry.history && entry.history->revived)) return false;
  return now_.wall - now_.wall_step - entry.published > *limit;
}

}  // namespace spillway::core
