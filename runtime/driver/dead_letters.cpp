#include "driver/dead_letters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/ledger.hpp"
#include "text/escape.hpp"
#include "text/json_reader.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::driver {
namespace {

constexpr std::size_t dead_page = 1000;
constexpr const char* unreadable_mark = ":unreadable-";

bool passes(const DeadFilter& filter, Reason reason, const std::string& key, Time time,
            const std::string& error) {
  return filter.reason.value_or(reason) == reason && (!filter.key || *filter.key == key) &&
         time >= filter.since.value_or(time) && time <= filter.until.value_or(time) &&
         error.find(filter.error) != std::string::npos;
}

std::string json_or_null(const std::string& text) {
  std::string json;
  text::append_json_string_or_null(json, text);
  return json;
}

std::string json_or_null(std::optional<int> number) {
  return number ? std::to_string(*number) : "null";
}

bool each_unreadable(store::Store& store, const std::string& stream, const DeadFilter& filter,
                     const std::function<bool(std::uint64_t, const DeadLetter&)>& visit) {
  if (filter.reason.value_or(Reason::unreadable) != Reason::unreadable) return true;
  std::set<std::string> events{filter.events.begin(), filter.events.end()};
  std::erase_if(events,
                [&](const auto& event) { return !event.starts_with(stream + unreadable_mark); });
  if (events.empty() && !filter.events.empty()) return true;
  for (std::uint64_t after = 0;;) {
    const auto page = store.stream(stream).unreadable_after(after);
    if (page.empty()) return true;
    after = page.back().number;
    for (const auto& line : page) {
      const DeadLetter letter = dead_letter_of(line, stream);
      const bool named = events.empty() || events.contains(letter.event);
      if (!named || !passes(filter, letter.reason, letter.key, letter.time, letter.error)) continue;
      if (!visit(line.number, letter)) return false;
    }
  }
}

}  // namespace

DeadLetter dead_letter_of(const core::DeadRow& dead, const std::string& route,
                          const std::string& stream) {
  return {.event = core::event_id(stream, dead.row.position),
          .stream = stream,
          .route = route,
          .key = dead.row.key,
          .reason = dead.reason,
          .time = dead.died,
          .error = dead.error,
          .data = dead.row.data,
          .attempts = dead.row.history ? dead.row.history->attempts : std::vector<Attempt>{}};
}

DeadLetter dead_letter_of(const store::Unreadable& line, const std::string& stream) {
  return {.event = stream + unreadable_mark + std::to_string(line.number),
          .stream = stream,
          .reason = Reason::unreadable,
          .time = line.time,
          .error = line.error,
          .data = line.data};
}

std::string dead_letter_json(const DeadLetter& letter, Format format) {
  std::string json = fmt::format(
      R"({{"event":"{}","route":{},"key":{},"reason":"{}","time":"{}","error":{},"data":)",
      letter.event, json_or_null(letter.route), json_or_null(letter.key), name_of(letter.reason),
      text::format_time(letter.time), json_or_null(letter.error));
  // An unreadable line, or an event from before the stream's format changed, is not of that format.
  if (format == Format::json &&
      (letter.reason == Reason::unreadable || text::JsonReader{}.load(letter.data))) {
    format = Format::text;
  }
  text::append_json_data(json, format, letter.data);
  if (format == Format::text && !text::is_utf8(letter.data)) {
    json += fmt::format(R"(,"data_base64":"{}")", text::base64(letter.data));
  }
  std::vector<std::string> attempts;
  attempts.reserve(letter.attempts.size());
  for (const Attempt& attempt : letter.attempts) {
    attempts.push_back(fmt::format(
        R"({{"started":"{}","duration_ms":{},"outcome":"{}","exit_code":{},"signal":{},"error":{}}})",
        text::format_time(attempt.started), attempt.duration.count() / 1000,
        name_of(attempt.outcome), json_or_null(attempt.exit_code), json_or_null(attempt.signal),
        json_or_null(attempt.error)));
  }
  return json + fmt::format(R"(,"attempts":[{}]}})", fmt::join(attempts, ","));
}

DeadScan::DeadScan(store::RouteStore& state, const core::Progress& progress, DeadFilter filter)
    : state_{state}, filter_{std::move(filter)} {
  for (const auto& event : filter_.events) {
    const auto offset = core::offset_in(progress.stream, event);
    if (!offset) continue;
    for (std::uint32_t generation = 0; generation <= progress.generation; ++generation) {
      wanted_.push_back(core::position_of(generation, *offset));
    }
  }
  std::sort(wanted_.rbegin(), wanted_.rend());
  wanted_.erase(std::unique(wanted_.begin(), wanted_.end()), wanted_.end());
}

std::vector<core::DeadRow> DeadScan::next_page() {
  std::vector<core::DeadRow> page;
  if (filter_.events.empty()) {
    page = state_.dead_from(next_, dead_page);
    next_ = page.empty() ? core::no_position : page.back().row.position + 1;
  } else {
    for (; !wanted_.empty() && page.empty(); wanted_.pop_back()) {
      page = state_.dead_from(wanted_.back(), 1);
      if (!page.empty() && page[0].row.position != wanted_.back()) page.clear();
    }
    if (wanted_.empty()) next_ = core::no_position;
  }
  std::erase_if(page, [&](const core::DeadRow& dead) {
    return !passes(filter_, dead.reason, dead.row.key, dead.died, dead.error);
  });
  return page;
}

void each_dead_letter(store::Store& store, const Topology& topology, const std::string& name,
                      const DeadFilter& filter,
                      const std::function<bool(const DeadLetter&)>& visit) {
  const auto saved = store.routes();
  if (!name.empty() && !saved.contains(name) && !topology.streams.contains(name)) {
    topology::route_named(topology, name);
  }
  for (const auto& [route, progress] : saved) {
    if (!name.empty() && name != route) continue;
    for (DeadScan scan{store.route(route), progress, filter}; !scan.at_end();) {
      for (const auto& dead : scan.next_page()) {
        if (!visit(dead_letter_of(dead, route, progress.stream))) return;
      }
    }
  }
  const auto visit_line = [&](std::uint64_t, const DeadLetter& letter) { return visit(letter); };
  for (const auto& [stream, spec] : topology.streams) {
    if ((name.empty() || name == stream) && !each_unreadable(store, stream, filter, visit_line))
      return;
  }
}

std::uint64_t drop_unreadable(store::Store& store, const std::string& stream,
                              const DeadFilter& filter) {
  std::vector<std::uint64_t> numbers;
  each_unreadable(store, stream, filter, [&](std::uint64_t number, const DeadLetter&) {
    numbers.push_back(number);
    return true;
  });
  if (!numbers.empty()) store.stream(stream).drop_unreadable(numbers);
  return numbers.size();
}

}  // namespace spillway::driver
