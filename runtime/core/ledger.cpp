#include "core/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::core {
namespace {

Row row_of(const Entry& entry, std::optional<std::string> lane) {
  return {.position = entry.position,
          .key = std::string{entry.key},
          .data = std::string{entry.data},
          .published = entry.published,
          .lane = std::move(lane),
          .due = entry.due,
          .history = entry.history ? std::optional{*entry.history} : std::nullopt};
}

}  // namespace

std::string event_id(const std::string& stream, Position position) {
  return fmt::format("{}:{}", stream, offset_of(position));
}

std::optional<Offset> offset_in(const std::string& stream, std::string_view event) {
  if (event.starts_with(stream + ':')) event.remove_prefix(stream.size() + 1);
  const auto offset = text::parse_number<Offset>(event);
  return offset && offset_of(*offset) == offset ? offset : std::nullopt;
}

Ledger::Ledger(const Policy& policy, Progress& progress, Window& window)
    : policy_{policy}, counters_{progress.counters}, window_{window} {}

History& Ledger::history_of(Entry& entry) {
  if (!entry.history) {
    entry.history = std::make_unique<History>();
    ++counters_.retrying;
  }
  return *entry.history;
}

void Ledger::store(Entry& entry, std::optional<std::string> lane) {
  if (!entry.has_row) {
    window_.note_row(entry);
    ++counters_.aside;
  }
  const Row& row = changes_.put.emplace_back(row_of(entry, std::move(lane)));
  if (!row.lane) expect_due(row.tempo(), row.due);
  note_change();
}

void Ledger::settle(Entry& entry) {
  ++counters_.done;
  forget(entry);
}

void Ledger::bury(Entry& entry, Reason reason, Now now) {
  const bool tried = reason != Reason::expired && entry.history && !entry.history->attempts.empty();
  std::string error = tried ? entry.history->attempts.back().error : "older than expire_after";
  notice("dead_letter",
         fmt::format("{} is a dead letter ({}): {}", event_id(policy_.spec.from, entry.position),
                     name_of(reason), text::excerpt(error, 200)));
  changes_.put_dead.push_back({row_of(entry, std::nullopt), reason, now.wall, std::move(error)});
  ++counters_.dead;
  ++counters_.demoted;
  forget(entry);
}

void Ledger::forget(Entry& entry) {
  if (entry.history) --counters_.retrying;
  if (entry.has_row) {
    --counters_.aside;
    changes_.erase.push_back(entry.position);
  }
  window_.remove(entry);
  note_change();
}

void Ledger::revive(Row row) {
  changes_.erase_dead.push_back(row.position);
  --counters_.dead;
  ++counters_.aside;
  ++counters_.retrying;
  expect_due(row.tempo(), row.due);
  changes_.put.push_back(std::move(row));
  note_change();
}

void Ledger::drop(Position position) {
  changes_.erase_dead.push_back(position);
  --counters_.dead;
  ++counters_.dropped;
  note_change();
}

void Ledger::set_gate(std::string_view lane, std::optional<Gate> gate) {
  changes_.gates.insert_or_assign(std::string{lane}, gate);
  if (gate) expect_due(gate->tempo, gate->due);
  note_change();
}

void Ledger::notice(const std::string& kind, std::string message) {
  const auto same = std::find_if(notices_.begin(), notices_.end(),
                                 [&](const Tally& tally) { return tally.kind == kind; });
  Tally& tally = same != notices_.end() ? *same : notices_.emplace_back(Tally{kind});
  if (tally.count++ == 0) tally.message = std::move(message);
  note_change();
}

Changes Ledger::take_changes(Now now) {
  for (Tally& tally : std::exchange(notices_, {})) {
    if (tally.count > 1) tally.message += fmt::format(" (and {} more)", tally.count - 1);
    changes_.notices.push_back({now.wall, tally.kind, policy_.name, std::move(tally.message)});
  }
  return std::exchange(changes_, {});
}

}  // namespace spillway::core
