#include "system/log.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "system/clock.hpp"
#include "system/fd.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::system {
namespace {

constexpr std::size_t queue_limit = 256 * text::kib;
constexpr Duration log_patience = std::chrono::milliseconds{250};

void write_to_stderr(std::string_view lines) { write_all(STDERR_FILENO, lines); }

std::string log_line(const Notice& notice, bool as_json) {
  if (as_json) return notice_json(notice) + '\n';
  return fmt::format("{} {}{}{}: {}\n", text::format_time(notice.time), notice.route,
                     notice.route.empty() ? "" : " ", notice.kind, text::printable(notice.message));
}

}  // namespace

std::string notice_json(const Notice& notice, std::string_view kind_key) {
  std::string json = fmt::format(R"({{"{}":"{}","time":"{}","route":)", kind_key, notice.kind,
                                 text::format_time(notice.time));
  text::append_json_string_or_null(json, notice.route);
  json += R"(,"message":)";
  text::append_json_string(json, notice.message);
  return json + '}';
}

struct Log::Queue {
  bool as_json = false;
  Sink sink;
  std::mutex mutex;
  std::condition_variable changed;
  std::string lines;
  std::uint64_t dropped = 0;
  bool writing = false;
  bool stuck = false;
  bool closed = false;

  void run() {
    block_signals();
    std::unique_lock lock{mutex};
    while (true) {
      changed.wait(lock, [&] { return closed || !lines.empty(); });
      if (closed) return;
      std::string taken = std::exchange(lines, {});
      if (const auto count = std::exchange(dropped, 0); count > 0) {
        const auto why = text::counted(count, "line") + " dropped: the log was not being read";
        taken += log_line({wall_now(), "log_overflow", {}, why}, as_json);
      }
      writing = true;
      stuck = false;
      changed.notify_all();
      lock.unlock();
      try {
        sink(taken);
      } catch (const std::exception& error) {
        write_to_stderr(fmt::format("spillway: the log callback threw: {}\n", error.what()));
      } catch (...) {
        write_to_stderr("spillway: the log callback threw\n");
      }
      lock.lock();
      writing = false;
      changed.notify_all();
    }
  }
};

Log::Log(bool as_json, Sink sink) : queue_{std::make_shared<Queue>()} {
  queue_->as_json = as_json;
  queue_->sink = sink ? std::move(sink) : write_to_stderr;
  // Detached, because a write to a full pipe can be neither cancelled nor waited for.
  std::thread{[queue = queue_] { queue->run(); }}.detach();
}

Log::~Log() {
  std::unique_lock lock{queue_->mutex};
  while ((queue_->writing || !queue_->lines.empty()) &&
         queue_->changed.wait_for(lock, log_patience * 2) == std::cv_status::no_timeout) {
  }
  queue_->closed = true;
  queue_->changed.notify_all();
}

void Log::notice(const Notice& notice) { push(log_line(notice, queue_->as_json), false); }

void Log::output(const std::string& route, std::string_view event, const char* channel,
                 std::string_view line) {
  if (!queue_->as_json) {
    const auto label = event.empty() ? channel : fmt::format("{} {}", event, channel);
    return push(log_line({wall_now(), label, route, std::string{line}}, false), true);
  }
  std::string json = notice_json({wall_now(), channel, route, std::string{line}});
  if (!event.empty()) json.insert(json.size() - 1, fmt::format(R"(,"event":"{}")", event));
  push(json + '\n', true);
}

void Log::push(const std::string& line, bool is_output) {
  Queue& queue = *queue_;
  std::unique_lock lock{queue.mutex};
  // A child's output waits for a log that is moving. Notices never wait, and have room of their
  // own.
  const auto fits = [&] { return queue.lines.size() < queue_limit * (is_output ? 1 : 4); };
  if (is_output && !queue.stuck && !fits()) {
    queue.stuck = !queue.changed.wait_for(lock, log_patience, fits);
  }
  if (!fits()) {
    ++queue.dropped;
    return;
  }
  if (queue.lines.empty()) queue.changed.notify_all();
  queue.lines += line;
}

}  // namespace spillway::system
