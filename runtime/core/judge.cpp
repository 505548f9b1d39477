#include "core/judge.hpp"

#include <fmt/format.h>

#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::core {
namespace {

bool is_timeout(Ending ending) {
  return ending == Ending::timeout || ending == Ending::idle_timeout;
}

bool is_failure(Ending ending) {
  return ending == Ending::failed || ending == Ending::rejected || is_timeout(ending);
}

}  // namespace

void Judge::hear(const Report& report, std::uint32_t slot, Now now) {
  now_ = now;
  if (report.delay > Duration::zero()) return postpone(slot, report.delay);
  std::string_view outputs = report.output.packed;
  std::size_t attempts = 0;
  for (const Result& result : report.results) {
    const auto output = outputs.substr(0, result.output_size);
    outputs.remove_prefix(output.size());
    Entry* entry = claim_of(result.ticket, slot);
    if (entry == nullptr) continue;
    attempts += result.started && entry->opens_attempt ? 1 : 0;
    const bool probe = release(*entry);
    if (entry->condemned && (result.trouble || !result.started)) {
      parts_.reject(*entry, demoted_by_hand, now_);
    } else if (result.trouble) {
      judge(*entry, *result.trouble, probe);
    } else if (!result.started || Lanes::is_overtaken(*entry)) {
      put_back(*entry);
    } else {
      succeed(*entry, output);
    }
  }
  parts_.slots.pace(report, slot, attempts);
  if (!report.closed) return;
  parts_.slots.set_open(slot, false);
  for (Entry* entry : parts_.window.entries()) {
    if (entry->state != Entry::State::in_flight || entry->mark.worker != slot) continue;
    release(*entry);
    put_back(*entry);
  }
}

void Judge::postpone(std::uint32_t slot, Duration delay) {
  for (const Entry* entry : parts_.window.entries()) {
    if (entry->mark.worker == slot && entry->permit != 0)
      parts_.permits.postpone(entry->permit, delay);
  }
}

void Judge::inherit(Entry& entry) {
  // Which of a slot's events share an attempt is not stored. A delivery is one; otherwise, counting
  // each as one errs on the side of the limits.
  const auto slot = entry.mark.worker.value();
  const bool opens_attempt = !parts_.policy.spec.pull || parts_.slots[slot].events == 0;
  parts_.slots.claim(slot, entry, opens_attempt);
  entry.permit = parts_.permits.inherit(entry.key);
  inherited_[entry.position] = &entry;
}

Entry* Judge::claim_of(const Ticket& ticket, std::uint32_t slot) {
  const auto at = inherited_.empty() ? inherited_.end() : inherited_.find(ticket.position);
  Entry* entry = at == inherited_.end() ? parts_.window.find(ticket) : at->second;
  return entry != nullptr && entry->mark.worker == slot ? entry : nullptr;
}

bool Judge::release(Entry& entry) {
  if (!inherited_.empty()) inherited_.erase(entry.position);
  parts_.slots.release(entry);
  parts_.ledger.note_claim();
  if (entry.permit != 0) parts_.permits.release(std::exchange(entry.permit, 0));
  if (parts_.isolated_serial == entry.serial) {
    parts_.isolated_serial.reset();
    parts_.permits.end_isolation();
  }
  return parts_.outage.attempt_ended(entry.serial, now_.route);
}

void Judge::succeed(Entry& entry, std::string_view output) {
  if (parts_.outage.succeeded(entry.serial)) {
    tell("outage_ended", entry, "succeeded, so the outage is over and retries go on");
  }
  if (!output.empty()) parts_.ledger.add_output(output);
  parts_.pulse.record(now_.route, now_.wall - entry.published);
  parts_.ledger.settle(entry);
  parts_.lanes.leave(entry, now_.route);
}

void Judge::judge(Entry& entry, const Trouble& trouble, bool probe) {
  const Ending ending = trouble.attempt.outcome;
  count(entry, trouble);
  if (trouble.suspects > 1) {
    blame_shared(entry.mark, ending, trouble.suspects, parts_.policy);
    return put_back(entry);
  }
  if (Lanes::is_overtaken(entry)) return put_back(entry);
  switch (ending) {
    case Ending::failed:
    case Ending::timeout:
    case Ending::idle_timeout: return fail(entry, trouble, probe);
    case Ending::rejected:
      record(entry, trouble);
      return parts_.demote(entry, Reason::rejected, now_);
    case Ending::orphaned:
      if (!spend_orphan(entry, trouble.attempt)) return parts_.demote(entry, Reason::orphans, now_);
      entry.mark.alone = parts_.policy.attempts_per_worker > 1;
      parts_.lanes.store(entry);
      return put_back(entry);
    case Ending::snoozed: return snooze(entry, trouble);
    case Ending::throttled: return throttle(entry, trouble);
    case Ending::done:
    case Ending::interrupted: return put_back(entry);
  }
}

void Judge::count(const Entry& entry, const Trouble& trouble) {
  Counters& counters = parts_.progress.counters;
  const Ending ending = trouble.attempt.outcome;
  parts_.ledger.note_change();
  if (trouble.suspects > 1 && !entry.opens_attempt) return;
  counters.failures += is_failure(ending) ? 1 : 0;
  counters.timeouts += is_timeout(ending) ? 1 : 0;
  counters.orphaned += ending == Ending::orphaned ? 1 : 0;
  counters.interrupted += ending == Ending::interrupted ? 1 : 0;
  counters.snoozed += ending == Ending::snoozed ? 1 : 0;
  counters.throttled += ending == Ending::throttled ? 1 : 0;
  if (is_timeout(ending) || ending == Ending::orphaned) {
    tell(name_of(ending), entry, text::excerpt(trouble.attempt.error, 200));
  }
}

History& Judge::record(Entry& entry, const Trouble& trouble) {
  History& history = parts_.ledger.history_of(entry);
  Duration took = trouble.attempt.duration;
  if (!trouble.earlier.empty()) took += trouble.attempt.started - trouble.earlier[0].started;
  history.begin(now_.route - took, now_.route);
  for (const Attempt& attempt : trouble.earlier) history.record(attempt);
  history.record(trouble.attempt);
  history.timed_out = is_timeout(trouble.attempt.outcome);
  return history;
}

void Judge::fail(Entry& entry, const Trouble& trouble, bool probe) {
  const Policy& policy = parts_.policy;
  const auto lane = policy.order == Order::none ? std::nullopt : parts_.lanes.name_for(entry.key);
  const std::uint64_t key = lane ? std::hash<std::string_view>{}(*lane) : entry.position;
  if (!entry.is_retry() && parts_.outage.first_attempt_failed(entry.serial, key, now_.route)) {
    parts_.ledger.notice(
        "outage", fmt::format("the last {} first attempts all failed, so retries wait for a probe "
                              "to succeed, and spend nothing; last error: {}",
                              policy.spec.outage_after, text::excerpt(trouble.attempt.error, 200)));
  }
  History& history = record(entry, trouble);
  const auto failures = static_cast<std::uint32_t>(trouble.earlier.size() + 1);
  history.failures += failures;
  if (!parts_.outage.active()) history.spent += failures;

  const auto reason = exhausted(policy, history, now_.route);
  if (reason && (probe || !parts_.outage.active())) return parts_.demote(entry, *reason, now_);
  const double jitter = std::uniform_real_distribution{}(random_);
  parts_.lanes.retry_at(entry, retry_time(policy, history, now_.route, jitter), now_.route);
}

void Judge::snooze(Entry& entry, const Trouble& trouble) {
  const History& history = record(entry, trouble);
  const Time due = now_.route + trouble.after.value_or(parts_.policy.spec.retry.backoff);
  if (due - history.first_attempt.value_or(due) > parts_.policy.max_age) {
    return parts_.demote(entry, Reason::age, now_);
  }
  parts_.lanes.retry_at(entry, due, now_.route);
}

void Judge::throttle(Entry& entry, const Trouble& trouble) {
  const Duration wait = trouble.after.value_or(parts_.policy.spec.retry.backoff);
  if (!parts_.permits.throttle(entry.key, wait)) {
    parts_.throttled_until = std::max(parts_.throttled_until, now_.route + wait);
  }
  tell("throttled", entry, "was throttled for " + text::format_duration(wait));
  // It goes to the back, so that an event which is always throttled lets the others through.
  parts_.lanes.put_back(entry, now_.route);
}

bool Judge::spend_orphan(Entry& entry, const Attempt& attempt) {
  History& history = parts_.ledger.history_of(entry);
  history.begin(now_.route - attempt.duration, now_.route);
  history.record(attempt);
  return ++history.orphans < parts_.policy.spec.retry.max_orphans;
}

void Judge::orphan(const std::vector<Entry*>& entries, CrashScene scene, Now now) {
  now_ = now;
  parts_.progress.counters.orphaned += entries.size();
  for (Entry* entry : entries) {
    release(*entry);
    if (blame_crash(entry->mark, scene)) {
      const Attempt attempt{.started = now.wall,
                            .outcome = Ending::orphaned,
                            .error = "the runtime died while it ran"};
      if (!spend_orphan(*entry, attempt)) {
        parts_.demote(*entry, Reason::orphans, now);
        continue;
      }
      parts_.lanes.store(*entry);
    }
    entry->urgent = true;
    parts_.lanes.put_back(*entry, now.route);
  }
}

void Judge::put_back(Entry& entry) {
  // A retry goes back among the retries, which an outage or the cap on slow ones may be holding.
  entry.urgent = !entry.is_retry() || entry.history->attempts.back().outcome == Ending::orphaned;
  parts_.lanes.put_back(entry, now_.route);
}

void Judge::tell(const char* kind, const Entry& entry, const std::string& what) {
  parts_.ledger.notice(kind, event_id(parts_.policy.spec.from, entry.position) + " " + what);
}

}  // namespace spillway::core
