#include "inspect/dead_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/ledger.hpp"
#include "driver/dead_letters.hpp"
#include "driver/drain.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::inspect {
namespace {

constexpr std::size_t most_groups = 1000;

/// Keeps words and short numbers, such as exit codes and HTTP statuses, and blanks out the rest.
std::string shape_of(const std::string& error) {
  std::string shape;
  std::istringstream words{error.substr(0, 400)};
  std::string before;
  for (std::string word; words >> word; before = word) {
    const auto digits =
        std::count_if(word.begin(), word.end(), [](char c) { return c >= '0' && c <= '9'; });
    const bool is_code = (digits == 3 || before == "code" || before == "signal") &&
                         word.size() <= static_cast<std::size_t>(digits) + 1;
    const bool varies = (digits > 0 && !is_code) || word.find('/') != std::string::npos;
    shape.append(shape.empty() ? "" : " ").append(varies ? "*" : word);
  }
  return shape;
}

bool is_open(const core::Progress& progress, core::Offset offset) {
  return std::any_of(progress.open.begin(), progress.open.end(), [&](const core::Span& span) {
    return span.first <= offset && offset < span.end();
  });
}

}  // namespace

std::string DeadSummary::Group::to_json() const {
  std::string json =
      fmt::format(R"({{"count":{},"reason":"{}","newest":"{}","example":"{}","route":)", count,
                  name_of(reason), text::format_time(newest), example);
  text::append_json_string_or_null(json, route);
  json += R"(,"error":)";
  text::append_json_string(json, error);
  return json + '}';
}

void DeadSummary::add(const DeadLetter& letter) {
  std::tuple key{letter.route, letter.reason, shape_of(letter.error)};
  if (groups_.size() >= most_groups && !groups_.contains(key)) std::get<2>(key) = "(other errors)";
  Group& group = groups_[key];
  if (group.count++ == 0)
    group = {letter.route, letter.reason, std::get<2>(key), 1, {}, letter.event};
  group.newest = std::max(group.newest, letter.time);
}

std::vector<DeadSummary::Group> DeadSummary::groups() const {
  std::vector<Group> groups;
  groups.reserve(groups_.size());
  for (const auto& [key, group] : groups_) groups.push_back(group);
  std::stable_sort(groups.begin(), groups.end(),
                   [](auto& a, auto& b) { return a.count > b.count; });
  return groups;
}

std::string overtaken_warning(store::Store& store, const Topology& topology,
                              const std::string& route, const DeadFilter& filter) {
  topology::route_named(topology, route);
  const core::Policy policy{topology, route};
  store::RouteStore& state = store.route(route);
  const auto progress = state.progress();
  if (policy.order == Order::none || !progress) return {};
  const auto lane_of = [&](std::string_view key) {
    return policy.order == Order::strict ? "all" : key;
  };

  // The first of each key that is to be retried. One example is enough, so the search is bounded.
  std::map<std::string, core::Offset, std::less<>> earliest;
  core::Offset from = progress->cursor + 1;
  for (driver::DeadScan scan{state, *progress, filter};
       !scan.at_end() && earliest.size() < 100'000;) {
    for (const auto& dead : scan.next_page()) {
      if (lane_of(dead.row.key).empty()) continue;
      earliest.emplace(lane_of(dead.row.key), core::offset_of(dead.row.position));
      from = std::min(from, core::offset_of(dead.row.position));
    }
  }
  driver::Filter match{policy.spec};
  bool is_certain = true;
  while (from <= progress->cursor) {
    const auto slice = driver::read_slice(store.stream(policy.spec.from), {from, 10'000}, match);
    is_certain = is_certain && slice.from == from;
    if (slice.through < from) break;
    for (const core::SliceEvent& event : slice.events) {
      const auto dead = earliest.find(lane_of(event.key));
      if (dead == earliest.end() || event.offset <= dead->second || event.offset > progress->cursor)
        continue;
      const auto position = core::position_of(progress->generation, event.offset);
      const auto died = state.dead_from(position, 1);
      const bool is_dead = !died.empty() && died[0].row.position == position;
      if (is_dead || is_open(*progress, event.offset) || state.row(position)) continue;
      return fmt::format(
          "out of order: later events of the same key have already run, such as {} after {}",
          core::event_id(policy.spec.from, position),
          core::event_id(policy.spec.from, dead->second));
    }
    from = slice.through + 1;
  }
  return is_certain ? ""
                    : "out of order: later events of the same key may have run; the stream no "
                      "longer has them";
}

}  // namespace spillway::inspect
