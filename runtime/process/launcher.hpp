#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "spillway/error.hpp"
#include "system/lock_file.hpp"
#include "system/tell.hpp"

namespace spillway::process {

/// A child or its keeper could not be started. That is no event's fault.
class CannotStart : public Error {
 public:
  using Error::Error;
};

/// Each child gets these for itself, or not at all.
inline constexpr std::array per_child_variables{
    "SPILLWAY_EVENT", "SPILLWAY_KEY", "SPILLWAY_ATTEMPT", "SPILLWAY_PAGE", "SPILLWAY_AFTER"};

/// The keeper beside the running program, or else `installed`.
std::filesystem::path find_keeper(const std::filesystem::path& installed);

/// What all the children of one route have in common. Thread-safe.
class Launcher {
 public:
  struct Settings {
    std::filesystem::path keeper;
    std::filesystem::path folder;
    std::map<std::string, std::string> environment;  ///< Added to this process's.
    /// Every keeper holds this lock, so a later runtime can wait until their children are gone.
    std::filesystem::path lock;
    system::Tell warn;
    int fence = -1;  ///< Keepers kill their children once this is readable.
  };

  explicit Launcher(Settings settings) : settings_{std::move(settings)} {}

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] std::vector<std::string> environment() const;

  /// The descriptor of the lock. The first call waits for an earlier runtime's keepers.
  int lock(const std::stop_token& stop);

 private:
  Settings settings_;
  std::mutex mutex_;
  std::optional<system::LockFile> lock_;
  bool has_waited_ = false;
};

}  // namespace spillway::process
