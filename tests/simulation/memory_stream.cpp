#include "simulation/memory_data.hpp"
#include "store/sql/chunks.hpp"

namespace spillway::simulation {
namespace {

class MemoryStream final : public store::StreamLog {
 public:
  MemoryStream(Link& link, std::string name) : link_{link}, name_{std::move(name)} {}

  store::Appended append(const store::Append& append, const system::Deadline& /*unused*/) override {
    link_.before();
    if (const auto& mark = append.bookmark) {
      if (kept_.bookmarks[mark->source] != mark->expected) return {.conflict = true};
      kept_.bookmarks[mark->source] = mark->next;
    }
    std::string others;
    auto packed = append.packed;
    const auto left_out = store::sql::drop_duplicates(
        packed, others, [&](std::string_view id) { return kept_.ids.emplace(id).second; });
    store::Appended appended{.first = kept_.bounds.last + 1, .duplicates = left_out.size()};
    if (append.due) {
      kept_.delayed.emplace(*append.due, packed);
      link_.data.ring(store::delay_topic(name_), 0);
    } else {
      appended.stored = add(packed);
    }
    link_.after_write();
    return appended;
  }

  std::uint64_t release_delayed(Time now) override {
    link_.before();
    std::uint64_t released = 0;
    for (auto& all = kept_.delayed; !all.empty() && all.begin()->first <= now;
         all.erase(all.begin())) {
      released += add(all.begin()->second);
    }
    link_.after_write();
    return released;
  }

  std::string bookmark(const std::string& source) override {
    link_.before();
    return kept_.bookmarks[source];
  }

  store::Bounds bounds() override {
    link_.before();
    return kept_.bounds;
  }

  store::StreamSummary summary() override {
    store::StreamSummary summary{.bounds = bounds(), .delayed = kept_.delayed.size()};
    if (summary.delayed > 0) summary.next_delayed = kept_.delayed.begin()->first;
    return summary;
  }

  store::Chunks read(core::Offset from, std::size_t events, std::size_t /*bytes*/) override {
    store::Chunks found{.bounds = bounds()};
    for (auto at = chunk_with(from); at != kept_.chunks.end(); ++at) {
      found.chunks.push_back(at->head);
      found.packed += at->events;
      if (at->head.landmark.last + 1 - std::max(from, found.bounds.first) >= events) break;
    }
    return found;
  }

  std::optional<store::Chunk> chunk_at(core::Offset offset) override {
    link_.before();
    const auto at = chunk_with(offset);
    return at == kept_.chunks.end() ? std::nullopt : std::optional{at->head};
  }

  core::Offset first_within(std::uint64_t bytes) override {
    const store::Bounds all = bounds();
    for (auto at = kept_.chunks.rbegin(); at != kept_.chunks.rend(); bytes -= at++->events.size()) {
      if (at->events.size() <= bytes) continue;
      return std::min(store::sql::first_fitting(at->events, at->head.first(), bytes), all.last);
    }
    return all.first;
  }

  bool trim_before(core::Offset offset) override {
    link_.before();
    for (auto& first = kept_.bounds.first; first < offset && first <= kept_.bounds.last; ++first) {
      auto& [head, events] = kept_.chunks.front();
      std::string_view rest = events;
      kept_.ids.erase(std::string{core::take_event(rest).id});
      events.erase(0, events.size() - rest.size());
      if (--head.count == 0) kept_.chunks.pop_front();
    }
    link_.after_write();
    return false;
  }

  std::vector<store::Unreadable> unreadable_after(std::uint64_t /*number*/) override { return {}; }
  void drop_unreadable(const std::vector<std::uint64_t>& /*numbers*/) override {}

 private:
  std::uint64_t add(std::string_view packed) {
    if (!packed.empty()) link_.data.ring(store::stream_topic(name_), 0);
    const core::Offset last = kept_.bounds.last;
    for (const auto& piece : store::sql::cut_into_chunks(packed)) {
      const Time before = kept_.chunks.empty() ? Time{} : kept_.chunks.back().head.time;
      const core::Landmark landmark{kept_.bounds.last += piece.count, ++link_.data.last_number};
      kept_.chunks.push_back({{landmark, piece.count, std::max(before, system::wall_now())},
                              std::string{piece.events}});
    }
    return kept_.bounds.last - last;
  }

  std::deque<MemoryData::Stream::Chunk>::iterator chunk_with(core::Offset offset) {
    return std::partition_point(kept_.chunks.begin(), kept_.chunks.end(),
                                [&](auto& chunk) { return chunk.head.landmark.last < offset; });
  }

  Link& link_;
  std::string name_;
  MemoryData::Stream& kept_ = link_.data.streams[name_];
};

}  // namespace

std::unique_ptr<store::StreamLog> open_stream(Link& link, const std::string& name) {
  return std::make_unique<MemoryStream>(link, name);
}

}  // namespace spillway::simulation
