#pragma once

#include <span>

#include "process/channel.hpp"
#include "process/launcher.hpp"

namespace spillway::process {

/// The runtime's end of a keeper: a helper process that starts one child at a time, and sees to it
/// that all of the child's descendants end with it, or with the runtime.
class Keeper {
 public:
  /// Throws CannotStart.
  Keeper(Launcher& launcher, const std::stop_token& stop);
  /// Kills whatever still runs, and waits a bounded time for that.
  ~Keeper();

  /// Returns the child's pid, or 0 if the keeper was lost, perhaps to the child itself.
  /// Throws CannotStart, or std::length_error if the command is too long.
  int start(Command command, std::vector<std::string> environment, std::span<const int> fds);
  void terminate(Duration grace);

  /// Readable when the child has ended.
  [[nodiscard]] int fd() const { return socket_.get(); }
  /// The child's wait status. Nothing if the keeper was lost, which kills the child too.
  std::optional<int> receive_end();

  /// Gives up on a keeper that does not answer.
  void close();
  /// It can start another child.
  [[nodiscard]] bool is_usable() const;

 private:
  Launcher& launcher_;
  system::Fd socket_;
  system::Fd process_;
  bool told_of_leftovers_ = false;
};

}  // namespace spillway::process
