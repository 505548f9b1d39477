#include "driver/retention.hpp"

#include <algorithm>
#include <functional>

#include "driver/drain.hpp"
#include "driver/route_setup.hpp"
#include "text/units.hpp"

namespace spillway::driver {
namespace {

/// By `time`, every event before `offset` was settled.
struct Watermark {
  Time time;
  core::Offset offset = 0;
};
auto members(Watermark& w) { return std::tie(w.time, w.offset); }

/// Of the stream's routes in the topology. Nothing if one of them has no state yet.
std::optional<SavedRoutes> named_routes(store::Store& store, const Topology& topology,
                                        const std::string& stream) {
  SavedRoutes saved;
  for (const auto& [name, route] : topology.routes) {
    if (route.from != stream) continue;
    auto progress = store.route(name).progress();
    if (!progress) return std::nullopt;
    saved[name] = std::move(*progress);
  }
  return saved;
}

/// The first offset that one of these routes still needs. Nothing if none reads the stream.
std::optional<core::Offset> first_needed(store::Store& store, const SavedRoutes& saved,
                                         const std::string& stream) {
  std::optional<core::Offset> needed;
  for (const auto& [name, progress] : saved) {
    if (progress.stream != stream) continue;
    auto first = progress.first_needed();
    if (const auto diverged = divergence_of(store.stream(stream), progress.landmarks)) {
      first = std::min(first, *diverged + 1);
    }
    needed = std::min(needed.value_or(first), first);
  }
  return needed;
}

}  // namespace

bool enforce_caps(store::StreamLog& log, const StreamSpec& spec, Time now) {
  const RetentionSpec& retention = spec.retention;
  core::Offset first = 1;
  // The search for the cut takes as long as the excess is large, so a large one goes in steps.
  constexpr std::uint64_t step = 64 * text::mib;
  const auto size = retention.max_size ? log.summary().bytes : 0;
  const auto excess = size - std::min(size, retention.max_size.value_or(0));
  if (excess > 0) first = log.first_within(size - std::min(excess, step));
  if (retention.max_age) first = std::max(first, store::first_since(log, now - *retention.max_age));
  return first > 1 && first > log.bounds().first && (log.trim_before(first) || excess > step);
}

bool trim_settled(store::Store& store, const Topology& topology, const std::string& stream,
                  Time now) {
  store::StreamLog& log = store.stream(stream);
  const store::Bounds bounds = log.bounds();
  if (bounds.first > bounds.last) return false;
  const auto named = named_routes(store, topology, stream);
  if (!named) return false;
  const auto named_need = first_needed(store, *named, stream);
  if (named_need && *named_need <= bounds.first) return false;
  const Duration keep = topology.streams.at(stream).retention.keep;
  const std::string saved = log.bookmark("settled");
  auto marks = core::decode<std::vector<Watermark>>(saved);
  const auto is_ripe = [&](auto mark) {
    return mark.offset > bounds.first && mark.time + keep <= now;
  };
  // Routes that the topology no longer names count too, but finding them means reading all.
  const bool has_moved = marks.empty() || marks.back().offset != named_need;
  if (!has_moved && std::none_of(marks.begin(), marks.end(), is_ripe)) return false;
  const auto needed = first_needed(store, store.routes(), stream);
  if (!needed || *needed <= bounds.first) return false;

  std::erase_if(marks,
                [&](auto mark) { return mark.offset <= bounds.first || mark.offset > *needed; });
  if (marks.empty() || marks.back().offset < *needed) {
    // Times are rounded up, so that there are few marks and nothing goes early.
    if (marks.empty() || marks.back().time < now) marks.push_back({now + keep / 32, 0});
    marks.back().offset = *needed;
    const store::Bookmark bookmark{"settled", saved, core::encode(marks)};
    log.append({.bookmark = bookmark}, store.patience().deadline());
  }
  std::erase_if(marks, std::not_fn(is_ripe));
  return !marks.empty() && log.trim_before(marks.back().offset);
}

}  // namespace spillway::driver
