#include "common/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "text/units.hpp"

namespace spillway::tools {

Signals::Signals(Options options) : options_{std::move(options)} {
  sigset_t heeded;
  sigemptyset(&heeded);
  for (const int signal : {SIGTERM, SIGINT}) sigaddset(&heeded, signal);
  // Under nohup it is ignored, and must stay so.
  struct sigaction hangup {};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (options_.on_hangup || hangup.sa_handler != SIG_IGN) sigaddset(&heeded, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &heeded, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  signals_ = system::checked(::signalfd(-1, &heeded, SFD_CLOEXEC), "cannot watch for signals");
  thread_ = std::thread{[this] { run(); }};
}

Signals::~Signals() {
  finished_.signal();
  thread_.join();
}

std::string Signals::cause() const {
  if (signal_ != 0) return std::string{"SIG"} + ::sigabbrev_np(signal_);
  return "--max-lifetime of " + text::format_duration(options_.lifetime.value_or(Duration{}));
}

void Signals::wait(Duration most) const {
  if (!stopped()) wakeup_.wait(system::steady_now() + most);
}

void Signals::run() {
  std::array<pollfd, 2> fds{{{finished_.fd(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
  auto deadline =
      options_.lifetime ? system::steady_now() + *options_.lifetime : system::no_deadline;
  while (true) {
    system::poll_until(fds, deadline);
    if (fds[0].revents != 0) return;
    signalfd_siginfo received{};
    if (fds[1].revents != 0 && ::read(signals_.get(), &received, sizeof received) < 0) continue;
    if (received.ssi_signo == 0 && system::steady_now() < deadline) continue;
    if (received.ssi_signo == SIGHUP && options_.on_hangup) {
      options_.on_hangup();
    } else if (!stopped()) {
      signal_ = static_cast<int>(received.ssi_signo);
      stop_.request_stop();
      wakeup_.signal();
      deadline =
          options_.on_second ? system::no_deadline : system::steady_now() + std::chrono::seconds{2};
    } else if (options_.on_second) {
      options_.on_second();
    } else if (received.ssi_signo == 0) {
      ::_exit(1);
    }
  }
}

}  // namespace spillway::tools
