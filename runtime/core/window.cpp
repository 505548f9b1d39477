#include "core/window.hpp"

#include <algorithm>
#include <utility>

#include "core/lineage.hpp"

namespace spillway::core {
namespace {

void extend(std::vector<Span>& spans, std::uint64_t at, const Mark& mark) {
  if (!spans.empty() && spans.back().end() == at && spans.back().mark == mark) {
    ++spans.back().count;
  } else {
    spans.push_back({at, 1, mark});
  }
}

void own_text(Entry& entry, std::string key, std::string data) {
  auto text =
      std::make_shared<std::pair<std::string, std::string>>(std::move(key), std::move(data));
  entry.key = text->first;
  entry.data = text->second;
  entry.storage = new Storage{std::move(text)};
}

}  // namespace

Window::Window(Progress& progress)
    : progress_{progress}, unread_{progress.open.begin(), progress.open.end()} {}

Offset Window::next_offset() const {
  return unread_.empty() ? progress_.cursor + 1 : unread_.front().first;
}

std::uint64_t Window::skip_to(Offset offset) {
  std::uint64_t skipped = 0;
  while (!unread_.empty() && unread_.front().first < offset) {
    Span& span = unread_.front();
    const auto count = std::min(span.count, offset - span.first);
    skipped += count;
    span.first += count;
    span.count -= count;
    if (span.count == 0) unread_.pop_front();
  }
  if (offset > progress_.cursor + 1) {
    skipped += offset - 1 - std::exchange(progress_.cursor, offset - 1);
  }
  return skipped;
}

std::uint64_t Window::rewind_to(Offset offset) {
  std::uint64_t lost = 0;
  while (!unread_.empty() && unread_.back().end() > offset + 1) {
    Span& span = unread_.back();
    const auto count = std::min(span.count, span.end() - offset - 1);
    lost += count;
    span.count -= count;
    if (span.count == 0) unread_.pop_back();
  }
  std::erase_if(progress_.landmarks, [&](const Landmark& mark) { return mark.last > offset; });
  progress_.cursor = std::min(progress_.cursor, offset);
  ++progress_.generation;
  return lost;
}

std::uint64_t Window::take_in(const Slice& slice, const std::function<void(Entry&)>& arrived) {
  std::uint64_t filtered = 0;
  const boost::intrusive_ptr<const Storage> storage{new Storage{slice.storage, bytes_taken_in_}};
  for (const SliceEvent& event : slice.events) {
    filtered += skip_to(event.offset);
    if (event.offset != next_offset()) continue;
    Entry& entry = allocate();
    if (!unread_.empty()) entry.mark = unread_.front().mark;
    skip_to(event.offset + 1);
    entry.position = position_of(progress_.generation, event.offset);
    entry.key = event.key;
    entry.data = event.data;
    entry.storage = storage;
    entry.published = event.published;
    open_bytes_ += entry.data.size();
    arrived(entry);
  }
  if (slice.storage) bytes_taken_in_ += slice.storage->capacity();
  remember(progress_.landmarks, slice.landmarks);
  return filtered + skip_to(slice.through + 1);
}

Entry& Window::take_in(Row row, const Mark& mark) {
  Entry& entry = allocate();
  entry.position = row.position;
  own_text(entry, std::move(row.key), std::move(row.data));
  entry.published = row.published;
  entry.due = row.due;
  if (row.history) entry.history = std::make_unique<History>(std::move(*row.history));
  entry.mark = mark;
  open_bytes_ += entry.data.size();
  note_row(entry);
  return entry;
}

Entry& Window::allocate() {
  if (free_.empty()) {
    free_.push_back(&slab_.emplace_back());
    slab_.back().index = static_cast<std::uint32_t>(slab_.size() - 1);
  }
  Entry& entry = *free_.back();
  free_.pop_back();
  entry.state = Entry::State::waiting;
  entries_.push_back(&entry);
  ++count_;
  return entry;
}

void Window::note_row(Entry& entry) {
  entry.has_row = true;
  rows_.insert(entry.position);
  open_bytes_ -= entry.data.size();
  row_bytes_ += entry.data.size();
}

void Window::remove(Entry& entry) {
  if (entry.has_row) rows_.erase(entry.position);
  (entry.has_row ? row_bytes_ : open_bytes_) -= entry.data.size();
  entry.state = Entry::State::gone;
  --count_;
}

Entry* Window::find(const Ticket& ticket) {
  if (ticket.index >= slab_.size()) return nullptr;
  Entry& entry = slab_[ticket.index];
  const bool matches = entry.serial == ticket.serial && entry.position == ticket.position;
  return matches && entry.state == Entry::State::in_flight ? &entry : nullptr;
}

void Window::record() {
  progress_.open.clear();
  progress_.marked_rows.clear();
  std::erase_if(entries_, [&](Entry* const& entry) {
    constexpr int ahead = 16;  // They lie all over the slab, and this runs at every turn.
    if (std::to_address(entries_.end()) - &entry > ahead) __builtin_prefetch((&entry)[ahead]);
    if (entry->state == Entry::State::gone) {
      *entry = Entry{.index = entry->index};
      free_.push_back(entry);
      return true;
    }
    // A straggler must not keep the whole slice that it came in.
    const auto& since = entry->storage->shared_since;
    if (since && bytes_taken_in_ - *since > 2 * byte_budget) {
      own_text(*entry, std::string{entry->key}, std::string{entry->data});
    }
    if (!entry->has_row) {
      extend(progress_.open, offset_of(entry->position), entry->mark);
    } else if (entry->mark != Mark{}) {
      extend(progress_.marked_rows, entry->position, entry->mark);
    }
    return false;
  });
  progress_.open.insert(progress_.open.end(), unread_.begin(), unread_.end());
}

}  // namespace spillway::core
