#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "process/keeper.hpp"

namespace spillway::process {

/// How a child ended. With neither member, its keeper was lost.
struct Exit {
  std::optional<int> code;
  std::optional<int> signal;

  /// Such as `exited with code 3`.
  [[nodiscard]] std::string describe() const;
};

/// Keeps a keeper, and starts a new one when there is none that works.
class KeeperSlot {
 public:
  KeeperSlot(Launcher& launcher, std::stop_token stop)
      : launcher_{launcher}, stop_{std::move(stop)} {}

  Keeper& get();
  void release() { keeper_.reset(); }
  [[nodiscard]] bool is_held() const { return keeper_ != nullptr; }

 private:
  Launcher& launcher_;
  std::stop_token stop_;
  std::unique_ptr<Keeper> keeper_;
};

/// A running child and its pipes. Whatever it does with them, nothing here blocks or grows.
class Child {
 public:
  using Sink = std::function<void(std::string_view bytes)>;
  struct Sinks {
    Sink out;
    Sink err;
  };

  /// Throws what Keeper::start does.
  Child(Keeper& keeper, Command command, std::vector<std::string> environment, Sinks sinks);
  /// Kills it if it still runs.
  ~Child();

  /// Where to append what the child should read.
  std::string& input() { return input_; }
  /// The end of input follows what is still to be written.
  void close_input() { closing_input_ = true; }
  /// The bytes that were appended and that the child has not read.
  [[nodiscard]] std::size_t unread_input() const;
  [[nodiscard]] std::size_t unwritten_input() const { return input_.size() - written_; }

  /// Moves bytes until something happens, `wakeup` is readable, or the deadline passes.
  /// Returns whether `wakeup` is readable.
  bool wait(system::Instant deadline, int wakeup = -1);

  /// Sends SIGTERM to its whole tree, and SIGKILL after `grace`. Returns once all have ended.
  void terminate(Duration grace);

  /// Set once it and its descendants have ended, and the sinks have had all that they wrote.
  [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }
  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] system::Instant last_output() const { return last_output_; }

 private:
  void write_input();
  bool read_output(system::Fd& pipe, const Sink& sink);
  void finish(std::optional<int> wait_status);

  Keeper& keeper_;
  Sinks sinks_;
  system::Fd in_, out_, err_;
  std::string input_;
  std::size_t written_ = 0;
  bool closing_input_ = false;
  bool input_broken_ = false;
  int pid_ = 0;
  system::Instant last_output_;
  system::Instant last_poll_;
  std::optional<Exit> exit_;
};

}  // namespace spillway::process
