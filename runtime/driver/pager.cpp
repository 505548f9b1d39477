#include "driver/pager.hpp"

#include <algorithm>
#include <array>

namespace spillway::driver {

void Pager::load(const core::Slice& slice) {
  const core::Progress& progress = route_.progress();
  if (progress.counters.aside > 0 && progress.laning != core::Laning::none) {
    std::vector<std::string_view> keys;
    keys.reserve(slice.events.size());
    for (const auto& event : slice.events) keys.push_back(event.key);
    load_gates(keys);
  }
  route_.take_in(slice, now_);
}

void Pager::load_gates(std::span<const std::string_view> keys) {
  const auto lanes = route_.unknown_lanes(keys);
  if (lanes.empty()) return;
  for (const auto& [lane, gate] : state_.gates_of(lanes)) route_.load_gate(lane, gate, now_);
}

void Pager::load_marked_rows(const std::vector<core::Span>& spans) {
  for (const core::Span& span : spans) {
    for (auto position = span.first; position < span.end(); ++position) {
      auto row = state_.row(position);
      if (!row) continue;
      load_gates(std::array<std::string_view, 1>{row->key});
      route_.take_in(std::move(*row), span.mark, now_);
    }
  }
}

void Pager::load_rows_of(core::Offset offset) {
  for (std::uint32_t generation = 0; generation <= route_.progress().generation; ++generation) {
    load_marked_rows({{core::position_of(generation, offset), 1}});
  }
}

void Pager::load_due() {
  for (const auto tempo : core::tempos) {
    const auto room = route_.room_for_due(tempo, now_);
    if (room == 0) continue;
    const Time next_gate = load_due_gates(tempo, room);
    route_.due_loaded(tempo, std::min(next_gate, load_due_rows(tempo, room)));
  }
  feed_lanes();
}

Time Pager::load_due_gates(core::Tempo tempo, std::size_t room) {
  if (route_.progress().laning == core::Laning::none) return core::never;
  const std::size_t limit = room + route_.lanes().count() + 1;
  for (const auto& [lane, gate] : state_.gates_by_due(tempo, limit)) {
    if (!route_.lanes().is_loaded(lane) && (gate.due > now_.route || room-- == 0)) return gate.due;
    route_.load_gate(lane, gate, now_);
  }
  return core::never;
}

Time Pager::load_due_rows(core::Tempo tempo, std::size_t room) {
  const core::Window& window = route_.window();
  const std::size_t byte_limit = window.row_bytes() + core::Window::byte_budget / 4;
  for (const auto& [position, due] : state_.rows_by_due(tempo, room + window.row_count() + 1)) {
    if (window.holds_row(position)) continue;
    if (due > now_.route || room-- == 0 || window.row_bytes() > byte_limit) return due;
    auto row = state_.row(position);
    if (!row) continue;
    load_gates(std::array<std::string_view, 1>{row->key});
    route_.take_in(std::move(*row), {}, now_);
  }
  return core::never;
}

void Pager::feed_lanes() {
  const auto hungry = route_.lanes().hungry();
  for (const std::string& lane : hungry) {
    const bool crowded = route_.window().row_count() > 4096 ||
                         route_.window().row_bytes() > core::Window::byte_budget;
    const std::size_t page = crowded ? 1 : std::max<std::size_t>(1024 / hungry.size(), 1);
    auto rows = state_.lane_rows(lane, route_.lanes().unread_from(lane), page);
    const auto next = rows.empty() ? rows : state_.lane_rows(lane, rows.back().position + 1, 1);
    for (auto& row : rows) route_.take_in(std::move(row), {}, now_);
    route_.lane_fed(lane, next.empty() ? core::no_position : next[0].position, now_);
  }
}

}  // namespace spillway::driver
