#include "keeper/warden.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/optional.hpp>
#include <optional>

// Boost 1.81 uses these two without qualifying them.
namespace boost::process::v2 {
using std::decay;
using std::is_convertible;
}  // namespace boost::process::v2

#include <boost/process/v2/process.hpp>

#include "keeper/descendants.hpp"
#include "keeper/tripwire.hpp"
#include "process/channel.hpp"
#include "process/spawn.hpp"

namespace spillway::keeper {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using process::Instruction;
using process::News;

class Warden {
 public:
  explicit Warden(int guardian) : guardian_{context_, guardian} {}

  // The socket stays open until the process ends, since its end tells that all is cleared up.
  ~Warden() {
    socket_.release();
    if (child_) child_->detach();
  }

  void run() {
    guardian_.async_wait(asio::posix::descriptor_base::wait_read,
                         [&](error_code) { context_.stop(); });
    await_instruction();
    await_orphans();
    tell({News::Kind::ready});
    context_.run();
  }

 private:
  void await_instruction() {
    socket_.async_wait(asio::posix::descriptor_base::wait_read, [&](error_code) {
      auto frame = process::receive_frame(process::keeper_socket, system::no_deadline);
      if (!frame) return context_.stop();
      const auto instruction = core::decode<Instruction>(frame->bytes);
      if (instruction.kind == Instruction::Kind::start) {
        start(instruction, std::move(frame->fds));
      } else if (busy_) {
        terminate(instruction.grace);
      }
      await_instruction();
    });
  }

  void await_orphans() {
    child_signals_.async_wait([&](error_code, int) {
      finish_if_over();
      await_orphans();
    });
  }

  void start(const Instruction& instruction, std::vector<system::Fd> fds) {
    if (fds.size() != 3) return tell({News::Kind::not_started, EMFILE});
    environment_.resize(own_variables_);
    environment_.insert(environment_.end(), instruction.environment.begin(),
                        instruction.environment.end());
    const auto [pid, error] = process::spawn(instruction.command, environment_, instruction.folder,
                                             std::array{fds[0].get(), fds[1].get(), fds[2].get()});
    fds.clear();
    if (error != 0) return tell({News::Kind::not_started, error});
    tripwire_.aim_at(pid);
    tell({News::Kind::started, pid});
    busy_ = true;
    terminating_ = has_lingered_ = false;
    child_.emplace(context_.get_executor(), pid);
    child_->async_wait([&](error_code, int) {
      // Only the native code tells `exit 9` from SIGKILL. Unless it is detached, the process object
      // would later act on a pid that may have been reused.
      status_ = child_->native_exit_code();
      child_->detach();
      child_.reset();
      finish_if_over();
    });
  }

  void terminate(Duration grace) {
    terminating_ = has_lingered_ = true;
    signal_descendants(SIGTERM);
    after(grace, [&] {
      terminating_ = false;
      signal_descendants(SIGKILL);
      after(process::kill_patience, [&] { give_up(); });
      finish_if_over();
    });
  }

  template <class Action>
  void after(Duration wait, Action action) {
    timer_.expires_after(wait);
    timer_.async_wait([this, action, turn = turn_](error_code cancelled) {
      if (!cancelled && turn == turn_) action();
    });
  }

  void finish_if_over() {
    const bool others_live = reap_children(child_ ? child_->id() : 0);
    if (!busy_ || child_ || (others_live && terminating_)) return;
    if (others_live && status_ == 0 && !std::exchange(has_lingered_, true)) return linger();
    if (others_live && !kill_descendants(system::Deadline{process::kill_patience}))
      return give_up();
    busy_ = false;
    ++turn_;
    tell({.kind = News::Kind::ended, .value = status_, .leftovers = others_live && status_ == 0});
  }

  /// A shell does not wait for the `gzip` of `tee >(gzip)`, which needs only a moment more.
  void linger() {
    terminating_ = true;
    after(std::chrono::milliseconds{250}, [&] {
      terminating_ = false;
      finish_if_over();
    });
  }

  void give_up() {
    tell({News::Kind::ended, child_ ? SIGKILL : status_, true});
    context_.stop();
  }

  void tell(const News& news) {
    if (!process::send_frame(process::keeper_socket, core::encode(news), {}, system::no_deadline)) {
      context_.stop();
    }
  }

  asio::io_context context_{1};
  asio::posix::stream_descriptor guardian_;
  asio::posix::stream_descriptor socket_{context_, process::keeper_socket};
  asio::signal_set child_signals_{context_, SIGCHLD};
  asio::steady_timer timer_{context_};
  std::vector<std::string> environment_ = process::own_environment();
  std::size_t own_variables_ = environment_.size();
  std::optional<boost::process::v2::process> child_;
  Tripwire tripwire_;
  int status_ = 0;
  std::uint64_t turn_ = 0;
  bool busy_ = false;
  bool has_lingered_ = false;
  bool terminating_ = false;
};

}  // namespace

void serve_runtime(int guardian) { Warden{guardian}.run(); }

}  // namespace spillway::keeper
