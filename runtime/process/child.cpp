#include "process/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace spillway::process {
namespace {

/// Keeps one end, which never blocks, and returns the child's.
system::Fd make_pipe(system::Fd& ours, bool we_write) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw CannotStart{"cannot make a pipe: " + system::error_text(errno)};
  }
  ours = system::Fd{ends[we_write ? 1 : 0]};
  ::fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  return system::Fd{ends[we_write ? 0 : 1]};
}

}  // namespace

std::string Exit::describe() const {
  if (code) return fmt::format("exited with code {}", *code);
  if (!signal) return "was killed, because its keeper died";
  const char* name = ::sigabbrev_np(*signal);
  return fmt::format("was killed by signal {} (SIG{})", *signal, name == nullptr ? "RT" : name);
}

Keeper& KeeperSlot::get() {
  if (keeper_ && !keeper_->is_usable()) keeper_.reset();
  if (!keeper_) keeper_ = std::make_unique<Keeper>(launcher_, stop_);
  return *keeper_;
}

Child::Child(Keeper& keeper, Command command, std::vector<std::string> environment, Sinks sinks)
    : keeper_{keeper}, sinks_{std::move(sinks)} {
  const std::array theirs{make_pipe(in_, true), make_pipe(out_, false), make_pipe(err_, false)};
  pid_ = keeper.start(std::move(command), std::move(environment),
                      std::array{theirs[0].get(), theirs[1].get(), theirs[2].get()});
  last_output_ = system::steady_now();
  if (pid_ == 0) exit_.emplace();
}

Child::~Child() {
  if (!exit_) keeper_.close();
}

std::size_t Child::unread_input() const {
  int in_pipe = 0;
  ::ioctl(in_.get(), FIONREAD, &in_pipe);
  return unwritten_input() + static_cast<std::size_t>(in_pipe);
}

void Child::write_input() {
  if (!in_ || input_broken_) return;
  if (auto rest = std::string_view{input_}.substr(written_); !rest.empty()) {
    input_broken_ = !system::write_some(in_.get(), rest);
    written_ = input_.size() - rest.size();
    if (written_ >= rest.size()) input_.erase(0, std::exchange(written_, 0));
  }
  if (closing_input_ && input_.empty()) in_.close();
}

bool Child::read_output(system::Fd& pipe, const Sink& sink) {
  std::array<char, 65536>
      buffer;  // NOLINT(*-member-init): clearing it would cost more than a read.
  const auto bytes = pipe ? system::read_some(pipe.get(), buffer) : std::nullopt;
  if (!bytes) return false;
  if (bytes->empty()) {
    pipe.close();
    return false;
  }
  sink(*bytes);
  last_output_ = system::steady_now();
  return true;
}

bool Child::wait(system::Instant deadline, int wakeup) {
  if (exit_) return false;
  const bool had_input = unwritten_input() > 0;
  write_input();
  // A quick child has often answered by the time the write returns, and a poll costs as much again.
  const bool polled_lately = last_output_ - last_poll_ < std::chrono::milliseconds{1};
  if (had_input && !closing_input_ && polled_lately && read_output(out_, sinks_.out)) return false;
  const bool has_input = unwritten_input() > 0 && !input_broken_;
  std::array<pollfd, 5> fds{{{out_.get(), POLLIN, 0},
                             {err_.get(), POLLIN, 0},
                             {keeper_.fd(), POLLIN, 0},
                             {wakeup, POLLIN, 0},
                             {has_input ? in_.get() : -1, POLLOUT, 0}}};
  system::poll_until(fds, deadline);
  if (fds[0].revents != 0) read_output(out_, sinks_.out);
  if (fds[1].revents != 0) read_output(err_, sinks_.err);
  last_poll_ = last_output_;
  if (fds[2].revents != 0) finish(keeper_.receive_end());
  return fds[3].revents != 0;
}

void Child::terminate(Duration grace) {
  if (exit_) return;
  keeper_.terminate(grace);
  const auto deadline = system::steady_now() + grace + kill_patience + std::chrono::seconds{1};
  while (!exit_ && system::steady_now() < deadline) wait(deadline);
  if (exit_) return;
  keeper_.close();
  finish(std::nullopt);
}

void Child::finish(std::optional<int> wait_status) {
  // A process outside the tree may have been given the pipes, so this cannot wait for their end.
  constexpr int reads_that_empty_a_pipe = 32;
  for (int i = 0; i < reads_that_empty_a_pipe && read_output(out_, sinks_.out);) ++i;
  for (int i = 0; i < reads_that_empty_a_pipe && read_output(err_, sinks_.err);) ++i;
  Exit exit;
  if (wait_status && WIFEXITED(*wait_status)) exit.code = WEXITSTATUS(*wait_status);
  if (wait_status && WIFSIGNALED(*wait_status)) exit.signal = WTERMSIG(*wait_status);
  exit_ = exit;
}

}  // namespace spillway::process
