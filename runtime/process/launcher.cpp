#include "process/launcher.hpp"

#include <algorithm>

#include "process/channel.hpp"
#include "process/spawn.hpp"

namespace spillway::process {

std::filesystem::path find_keeper(const std::filesystem::path& installed) {
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("spillway-keeper");
  return installed.empty() || exists(beside) ? beside : installed;
}

std::vector<std::string> Launcher::environment() const {
  auto variables = own_environment();
  // What an outer Spillway set for this process is not about these children.
  std::erase_if(variables, [&](const std::string& variable) {
    const auto name = variable.substr(0, variable.find('='));
    return name == "SPILLWAY_PINS" || settings_.environment.contains(name) ||
           std::count(per_child_variables.begin(), per_child_variables.end(), name) > 0;
  });
  for (const auto& [name, value] : settings_.environment) {
    variables.push_back(std::string{name}.append("=").append(value));
  }
  return variables;
}

int Launcher::lock(const std::stop_token& stop) {
  if (settings_.lock.empty()) return -1;
  const std::lock_guard guard{mutex_};
  if (!lock_) lock_.emplace(settings_.lock);
  for (system::Deadline deadline{kill_patience * 3, stop}; !lock_->try_lock() && !has_waited_;) {
    if (deadline.pause()) continue;
    if (stop.stop_requested()) throw CannotStart{"stopped while an earlier run's children live"};
    settings_.warn("unkillable", "a child of an earlier run has not died; going on beside it");
    break;
  }
  has_waited_ = true;
  return lock_->fd();
}

}  // namespace spillway::process
