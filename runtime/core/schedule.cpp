#include "core/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>
#include <vector>

#include "spillway/error.hpp"
#include "text/units.hpp"

namespace spillway::core {
namespace {

struct FieldRule {
  const char* name;
  std::size_t least;
  std::size_t most;
  std::string_view words;  ///< Three letters for each value, from `least`.
};

std::size_t parse_value(const std::string& text, const FieldRule& rule) {
  const auto word = rule.words.find(text);
  if (text.size() == 3 && word != std::string_view::npos && word % 3 == 0) {
    return rule.least + word / 3;
  }
  const auto value = text::parse_number<std::size_t>(text).value_or(SIZE_MAX);
  if (value < rule.least || value > rule.most) {
    throw UsageError{fmt::format("'{}' is no {}: it must be from {} to {}", text, rule.name,
                                 rule.least, rule.most)};
  }
  return value;
}

std::bitset<64> parse_field(const std::string& text, const FieldRule& rule) {
  std::bitset<64> values;
  std::vector<std::string> parts;
  for (const std::string& part : boost::split(parts, text, boost::is_any_of(","))) {
    const auto slash = part.find('/');
    const auto range = part.substr(0, slash);
    const auto dash = range.find('-');
    const bool stepped = slash != std::string::npos;
    const auto step = stepped ? parse_value(part.substr(slash + 1), {"step", 1, rule.most, ""}) : 1;
    const auto first = range == "*" ? rule.least : parse_value(range.substr(0, dash), rule);
    auto last = range == "*" || stepped ? rule.most : first;
    if (dash != std::string::npos) last = parse_value(range.substr(dash + 1), rule);
    if (last == 0 && first > 0 && rule.most == 7) last = 7;  // As in fri-sun.
    if (last < first) throw UsageError{fmt::format("the range '{}' runs backwards", range)};
    for (auto value = first; value <= last; value += step) values.set(value);
  }
  return values;
}

}  // namespace

bool is_time_zone(const std::string& name) {
  cctz::time_zone zone;
  return !name.empty() && !name.starts_with('/') && cctz::load_time_zone(name, &zone);
}

Schedule::Schedule(const JobSpec& job) : every_{job.every} {
  if (job.schedule.empty()) return;
  cctz::load_time_zone(job.timezone, &zone_);
  parse(boost::to_lower_copy(boost::trim_copy(job.schedule)));
  if (next_after(Time{}) == never) {
    throw UsageError{fmt::format("'{}' never runs: no such day exists", job.schedule)};
  }
}

void Schedule::parse(std::string cron) {
  static const std::map<std::string, std::string> shorthands{
      {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
      {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@midnight", "0 0 * * *"},
      {"@hourly", "0 * * * *"}};
  if (const auto at = shorthands.find(cron); at != shorthands.end()) cron = at->second;
  std::vector<std::string> fields;
  boost::split(fields, cron, boost::is_space(), boost::token_compress_on);
  if (fields.size() != 5) {
    throw UsageError{
        "a schedule has five fields (minute, hour, day, month, weekday), or is @hourly, @daily, "
        "@weekly, @monthly or @yearly"};
  }
  minutes_ = parse_field(fields[0], {"minute", 0, 59, ""});
  hours_ = parse_field(fields[1], {"hour", 0, 23, ""});
  days_ = parse_field(fields[2], {"day of the month", 1, 31, ""});
  months_ = parse_field(fields[3], {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"});
  weekdays_ = parse_field(fields[4], {"weekday", 0, 7, "sunmontuewedthufrisat"});
  if (weekdays_[0]) weekdays_.set(7);
  either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
}

bool Schedule::runs_on(cctz::civil_day day) const {
  const bool by_date = days_[day.day()];
  const bool by_weekday = weekdays_[static_cast<std::size_t>(cctz::get_weekday(day)) + 1];
  return months_[day.month()] && (either_day_ ? by_date || by_weekday : by_date && by_weekday);
}

Time Schedule::first_on(cctz::civil_day day, Time after) const {
  const bool every_hour = hours_.count() == 24;
  Time first = never;
  const auto consider = [&](Time time) { first = time > after ? std::min(first, time) : first; };
  for (cctz::civil_minute minute = day; minute < day + 1; ++minute) {
    if (!hours_[minute.hour()] || !minutes_[minute.minute()]) continue;
    const auto times = zone_.lookup(minute);
    if (times.kind != cctz::time_zone::civil_lookup::SKIPPED) {
      consider(times.pre);
      if (every_hour) consider(times.post);
    } else if (!every_hour) {
      consider(times.trans);
    }
  }
  return first;
}

Time Schedule::next_after(Time slot) const {
  if (every_) return slot + *every_;
  if (minutes_.none()) return never;
  // Dates and weekdays repeat within 40 years, even across a century that has no leap day.
  const cctz::civil_day today{cctz::convert(slot, zone_)};
  Time next = never;
  for (auto day = today - 1; day.year() <= today.year() + 40; ++day) {
    if (runs_on(day)) next = std::min(next, first_on(day, slot));
    if (next != never && day > today) break;
  }
  return next;
}

std::optional<Time> Schedule::newest_due(Time slot, Time now) const {
  if (next_after(slot) > now) return std::nullopt;
  if (every_) return slot + (now - slot) / *every_ * *every_;
  Time high = now;  // No slot is after `high` and due; one is after `slot`.
  while (high - slot > std::chrono::seconds{1}) {
    const Time middle = slot + (high - slot) / 2;
    (next_after(middle) <= now ? slot : high) = middle;
  }
  return next_after(slot);
}

}  // namespace spillway::core
