#include "process/keeper.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "process/spawn.hpp"

namespace spillway::process {
namespace {

system::Instant answer_deadline() { return system::steady_now() + std::chrono::seconds{10}; }

}  // namespace

Keeper::Keeper(Launcher& launcher, const std::stop_token& stop) : launcher_{launcher} {
  const int lock = launcher.lock(stop);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw CannotStart{"cannot make a socket for a keeper: " + system::error_text(errno)};
  }
  socket_ = system::Fd{ends[0]};
  system::Fd theirs{ends[1]};
  const auto& program = launcher.settings().keeper;
  const auto [pid, error] =
      spawn({program}, launcher.environment(), "/",
            std::array{-1, -1, -1, theirs.get(), lock, launcher.settings().fence});
  if (error != 0) {
    throw CannotStart{
        fmt::format("cannot start {}: {}", program.string(), system::error_text(error))};
  }
  process_ = open_process(pid);
  theirs.close();
  if (receive_frame(fd(), answer_deadline())) return;
  close();
  throw CannotStart{program.string() +
                    " ended before it was ready; is the system out of processes, or /proc not "
                    "mounted for this PID namespace?"};
}

Keeper::~Keeper() { close(); }

void Keeper::close() {
  if (!socket_) return;
  // The keeper's end closes only when both of its processes have cleared up and gone.
  ::shutdown(socket_.get(), SHUT_WR);
  signal_process(process_, SIGCONT);
  const auto deadline = system::steady_now() + kill_patience;
  while (receive_frame(socket_.get(), deadline)) {
  }
  socket_.close();
  std::array<pollfd, 1> exited{{{process_.get(), POLLIN, 0}}};
  if (process_) system::poll_until(exited, deadline);
  if (process_ && exited[0].revents == 0) {
    launcher_.settings().warn("unkillable", "a child cannot be killed; going on beside it");
  }
  siginfo_t ignored{};
  ::waitid(P_PIDFD, process_.get(), &ignored, WEXITED | WNOHANG);
}

bool Keeper::is_usable() const {
  std::array<pollfd, 1> hung_up{{{socket_.get(), POLLIN, 0}}};
  system::poll_until(hung_up, {});
  return socket_ && hung_up[0].revents == 0;
}

int Keeper::start(Command command, std::vector<std::string> environment, std::span<const int> fds) {
  const Instruction instruction{.command = std::move(command),
                                .environment = std::move(environment),
                                .folder = launcher_.settings().folder};
  const auto deadline = answer_deadline();
  const auto answer = send_frame(fd(), core::encode(instruction), fds, deadline)
                          ? receive_frame(fd(), deadline)
                          : std::nullopt;
  if (!answer) {
    close();
    return 0;
  }
  const auto news = core::decode<News>(answer->bytes);
  if (news.kind == News::Kind::started) return news.value;
  const auto why =
      fmt::format("cannot start {}: {}", instruction.command.at(0), system::error_text(news.value));
  if (news.value == E2BIG) throw std::length_error{why};
  throw CannotStart{why};
}

void Keeper::terminate(Duration grace) {
  const Instruction instruction{.kind = Instruction::Kind::terminate, .grace = grace};
  send_frame(fd(), core::encode(instruction), {}, answer_deadline());
}

std::optional<int> Keeper::receive_end() {
  const auto frame = receive_frame(fd(), answer_deadline());
  const auto news = frame ? std::optional{core::decode<News>(frame->bytes)} : std::nullopt;
  if (news && news->leftovers && !std::exchange(told_of_leftovers_, true)) {
    launcher_.settings().warn(
        "leftovers_killed",
        "a child exited with 0 and left processes running, which were killed; "
        "a script must `wait` for what it starts");
  }
  if (!news || news->survivors) close();
  return news ? std::optional{news->value} : std::nullopt;
}

}  // namespace spillway::process
