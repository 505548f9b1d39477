#include "ingest/follower.hpp"

#include <fmt/format.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "ingest/rotations.hpp"
#include "text/units.hpp"

namespace spillway::ingest {
namespace {

constexpr std::size_t bytes_per_commit = 2 * text::mib;

struct FollowBookmark {
  FilePosition current;
  FilePosition previous;
};
auto members(FollowBookmark& b) { return std::tie(b.current, b.previous); }

struct Overtaken {};

/// The clock that file times come from.
Time file_time_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return Time{std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec / 1000}};
}

bool holds(const OpenFile& open, const FilePosition& position) {
  return open && fingerprint_of(open.content(), position.bytes) == position.fingerprint;
}

/// Whether `copy` was just made of `original`, which is about to be truncated.
bool is_being_copied(const FileInfo& copy, const FileInfo& original) {
  return copy.inode != original.inode &&
         file_time_now() - copy.modified < std::chrono::seconds{2} &&
         fingerprint_of(copy.open().get(), copy.size) ==
             fingerprint_of(original.open().get(), copy.size);
}

}  // namespace

std::unique_ptr<system::FolderWatch> watch_followed(const std::filesystem::path& path,
                                                    std::function<void()> changed) {
  std::error_code unreadable;
  const auto real = weakly_canonical(path, unreadable);
  return std::make_unique<system::FolderWatch>(
      real.parent_path(), IN_MODIFY | IN_CREATE | IN_MOVED_TO,
      [name = real.filename().string(), changed = std::move(changed)](const std::string& file) {
        if (file.starts_with(name)) changed();
      });
}

Follower::Follower(store::Store& store, const Topology& topology, const std::string& stream,
                   system::Tell tell)
    : store_{store},
      log_{store.stream(stream)},
      spec_{topology.streams.at(stream)},
      path_{topology.folder / spec_.follow},
      source_{store::follow_source(topology, stream)},
      tell_{std::move(tell)} {}

bool Follower::step() {
  return recovering([&] {
    if (!bookmark_) load();
    while (advance()) {
      if (!has_failed_) return true;
    }
    finish_commit();
    has_failed_ = false;
    return false;
  });
}

void Follower::flush() {
  recovering([&] {
    finish_commit();
    return false;
  });
}

bool Follower::recovering(const std::function<bool()>& action) {
  try {
    return action();
  } catch (const Overtaken&) {
    bookmark_.reset();
    return true;
  } catch (...) {
    bookmark_.reset();
    has_failed_ = true;
    throw;
  }
}

void Follower::load() {
  committing_ = {};
  bookmark_ = log_.bookmark(source_);
  const auto saved = core::decode<FollowBookmark>(*bookmark_);
  current_ = {.position = saved.current};
  previous_ = {.position = saved.previous};
  if (bookmark_->empty()) {
    // Rotations that are older than the first look are history, and are not read.
    current_.position.modified = file_time_now();
    return commit({});
  }
  find(previous_);
  if (current_.position.bytes > 0 && !find(current_)) {
    tell_("follow_gap",
          fmt::format("{} was truncated, replaced or deleted, and no rotated copy of it was found; "
                      "any lines after line {} (byte {}) of the old file are lost",
                      path_.string(), saved.current.lines, saved.current.bytes));
    // Only its time now says which rotations are newer than what was read.
    current_ = {.position = {.modified = saved.current.modified}};
    previous_ = {};
    commit({});
  }
}

bool Follower::find(Source& source) const {
  if (source.position.bytes == 0) return false;
  auto files = list_rotations(path_, source.position.inode);
  // The file itself is better than a copy, and a newer copy is better than an older.
  std::reverse(files.begin(), files.end());
  std::stable_partition(files.begin(), files.end(),
                        [&](const FileInfo& file) { return file.inode == source.position.inode; });
  for (const FileInfo& file : files) {
    if (&source == &previous_ && (file.path == path_ || file.inode != source.position.inode))
      continue;
    // Unpacking costs much, and some compressors keep only whole seconds of a file's time.
    const bool is_older = file.modified + std::chrono::seconds{2} < source.position.modified;
    if (file.is_compressed() && (is_older || &source == &previous_)) continue;
    auto open = file.open_content();
    if (open && !*open) throw Overtaken{};
    if (!open || !holds(*open, source.position)) continue;
    attach(source, file, std::move(*open));
    return true;
  }
  return false;
}

void Follower::attach(Source& source, const FileInfo& file, OpenFile open) const {
  source.open = std::move(open);
  source.position.inode = file.inode;
  source.listed_time = file.modified;
  source.lines = std::make_unique<LineIntake>(
      spec_, file.path.filename(), LinePosition{source.position.lines, source.position.bytes});
}

bool Follower::advance() {
  const Reading late = read(previous_, false);
  if (late == Reading::changed_under_us) previous_ = {};
  const Reading reading = read(current_, false);
  if (reading == Reading::changed_under_us) {
    finish_commit();
    load();
  }
  return late == Reading::some || reading != Reading::nothing_new || move_on();
}

Follower::Reading Follower::read(Source& source, bool to_the_end) {
  if (!source.open) return Reading::nothing_new;
  LineIntake& lines = *source.lines;
  const auto from = lines.bytes_fed();
  buffer_.resize(256 * text::kib);
  while (lines.bytes_fed() - from < bytes_per_commit) {
    const auto size = ::pread(source.open.content(), buffer_.data(), buffer_.size(),
                              static_cast<off_t>(lines.bytes_fed()));
    if (size < 0) system::fail("cannot read " + path_.string());
    if (size == 0) break;
    lines.feed({buffer_.data(), static_cast<std::size_t>(size)});
  }
  const bool grew = lines.bytes_fed() > from;
  if (!grew) to_the_end ? lines.finish() : lines.finish_if_whole();
  if (!grew && lines.bytes_fed() > lines.position().bytes &&
      !std::exchange(told_of_half_line_, true)) {
    tell_("follow_waits",
          fmt::format(
              "line {} of {} has no newline yet, so it may be half written, and waits for one",
              lines.position().lines + 1, path_.string()));
  }

  // The old place is checked last, so that a truncation during the read cannot go unseen.
  const auto [line_count, bytes] = lines.position();
  const auto fingerprint = fingerprint_of(source.open.content(), bytes);
  struct stat status {};
  ::fstat(source.open.file.get(), &status);
  const FileInfo file{path_, status};
  const bool has_shrunk = !source.open.unpacked && file.size < lines.bytes_fed();
  if (!fingerprint || has_shrunk ||
      (source.position.bytes > 0 && !holds(source.open, source.position))) {
    return Reading::changed_under_us;
  }
  // Before its first line nothing says which file this is, so it could be copied away and
  // truncated unseen.
  if (bytes > 0 && source.position.bytes == 0 && has_new_rotation())
    return Reading::changed_under_us;
  if (bytes > source.position.bytes) {
    const Time modified = source.open.unpacked ? source.listed_time : file.modified;
    source.position = {file.inode, line_count, bytes, *fingerprint, modified};
    commit(lines.take());
  }
  return grew ? Reading::some : Reading::nothing_new;
}

// The writer has moved on only once a newer file has something in it.
bool Follower::move_on() {
  const auto now_at_path = look_at(path_);
  if (current_.open && now_at_path && now_at_path->inode == current_.position.inode) return false;
  const auto next = successor();
  if (!next) return false;
  auto opened = next->open_content();
  if (!opened) pass_over(*next);
  if (!opened || !*opened) return true;
  OpenFile open = std::move(*opened);
  struct stat status {};
  const bool deleted = ::fstat(current_.open.file.get(), &status) == 0 && status.st_nlink == 0;
  if (deleted && current_.position.bytes > 0 && holds(open, current_.position)) {
    attach(current_, *next, std::move(open));  // An editor, rsync or gzip left a copy of it.
    return true;
  }
  if (read(current_, true) != Reading::nothing_new) return true;
  const Time modified = current_.position.modified;
  if (current_.open) previous_ = current_.open.unpacked ? Source{} : std::move(current_);
  // The bookmark moves with the new file's first line, which gives it something to know it by.
  current_ = {.position = {.modified = modified}};
  attach(current_, *next, std::move(open));
  return true;
}

void Follower::pass_over(const FileInfo& file) {
  passed_over_.emplace(file.inode, file.modified);
  tell_("follow_gap",
        fmt::format("{} was compressed before it was read, and is no whole gzip file, so its lines "
                    "are left out; publish it by hand, and set delaycompress",
                    file.path.string()));
}

bool Follower::has_new_rotation() const {
  const auto files = list_rotations(path_, current_.position.inode);
  return std::any_of(files.begin(), files.end(), [&](const FileInfo& file) {
    return file.path != path_ && file.inode != current_.position.inode &&
           !known_rotations_.contains({file.inode, file.modified});
  });
}

std::optional<FileInfo> Follower::successor() {
  const auto files = list_rotations(path_, current_.position.inode);
  known_rotations_.clear();
  for (const FileInfo& file : files) known_rotations_.emplace(file.inode, file.modified);
  const auto place_of = [&](const Source& source) {
    return std::find_if(files.begin(), files.end(), [&](const FileInfo& file) {
      return source.open && file.inode == source.position.inode;
    });
  };
  const auto own = current_.open ? place_of(current_) : place_of(previous_);
  for (auto file = own == files.end() ? files.begin() : own + 1; file != files.end(); ++file) {
    if (file->size == 0) continue;
    if (file->path == path_) return *file;
    const bool is_older = own == files.end() && file->modified <= current_.position.modified;
    if (is_older || file == place_of(previous_) ||
        passed_over_.contains({file->inode, file->modified}))
      continue;
    const bool wait = files.back().path == path_ && is_being_copied(*file, files.back());
    return wait ? std::nullopt : std::optional{*file};
  }
  return std::nullopt;
}

// The next lines are read and checked while these are being synced.
void Follower::commit(Harvest harvest) {
  finish_commit();
  const bool is_known = current_.position.bytes > 0 || previous_.position.bytes == 0;
  auto next = core::encode(is_known ? FollowBookmark{current_.position, previous_.position}
                                    : FollowBookmark{previous_.position, {}});
  store::Bookmark bookmark{source_, std::exchange(bookmark_, next).value(), next};
  const bool is_large = harvest.size() > bytes_per_commit / 2;
  auto append = [this, bookmark = std::move(bookmark), harvest = std::move(harvest)] {
    const store::Append events{harvest.batch.packed, std::nullopt, harvest.unreadable, bookmark};
    if (log_.append(events, store_.patience().deadline()).conflict) return false;
    if (!harvest.unreadable.empty()) {
      tell_("unreadable", fmt::format("{} set aside; the first: {}",
                                      text::counted(harvest.unreadable.size(), "line"),
                                      harvest.unreadable.front().error));
    }
    return true;
  };
  committing_ =
      std::async(is_large ? std::launch::async : std::launch::deferred, std::move(append));
  if (!is_large) finish_commit();
}

void Follower::finish_commit() {
  if (!committing_.valid()) return;
  if (!committing_.get()) throw Overtaken{};
  has_failed_ = false;
}

}  // namespace spillway::ingest
