#pragma once

#include <functional>
#include <future>
#include <memory>
#include <set>

#include "ingest/file_position.hpp"
#include "ingest/line_intake.hpp"
#include "store/store.hpp"
#include "system/folder_watch.hpp"

namespace spillway::ingest {

/// Copies a file that another program appends to and rotates into a stream, each line once.
/// Several followers of one stream may run at once: each commit checks the position that it moves.
class Follower {
 public:
  /// `tell` may be called on another thread.
  Follower(store::Store& store, const Topology& topology, const std::string& stream,
           system::Tell tell);

  /// Takes in some of what is new. False once there is nothing more for now.
  bool step();
  /// Returns once all that the steps have read is stored.
  void flush();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  struct Source {
    OpenFile open;
    FilePosition position;
    std::unique_ptr<LineIntake> lines;  ///< Holds a half-written line.
    Time listed_time;
  };
  enum class Reading : std::uint8_t { nothing_new, some, changed_under_us };

  /// Returns what `action` does, or true if another follower was first.
  bool recovering(const std::function<bool()>& action);
  void load();
  bool advance();
  bool find(Source& source) const;
  void attach(Source& source, const FileInfo& file, OpenFile open) const;
  Reading read(Source& source, bool to_the_end);
  bool move_on();
  void pass_over(const FileInfo& file);
  std::optional<FileInfo> successor();
  [[nodiscard]] bool has_new_rotation() const;
  void commit(Harvest harvest);
  void finish_commit();

  store::Store& store_;
  store::StreamLog& log_;
  const StreamSpec& spec_;
  std::filesystem::path path_;
  std::string source_;
  system::Tell tell_;
  std::optional<std::string> bookmark_;  ///< Unset until it is loaded, and after any failure.
  Source current_;
  Source previous_;  ///< A writer that has not reopened the file may still append to it.
  std::set<std::pair<std::uint64_t, Time>> known_rotations_;  ///< When the current file was chosen.
  std::set<std::pair<std::uint64_t, Time>> passed_over_;
  bool told_of_half_line_ = false;
  std::vector<char> buffer_;
  /// Then a step goes on until it has committed, so that its success shows that the store is back.
  bool has_failed_ = false;
  std::future<bool> committing_;  ///< False if another follower was first.
};

/// Calls back, on another thread, when a followed file or one of its rotations may have changed.
std::unique_ptr<system::FolderWatch> watch_followed(const std::filesystem::path& path,
                                                    std::function<void()> changed);

}  // namespace spillway::ingest
