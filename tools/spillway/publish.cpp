#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "common/signals.hpp"
#include "common/terminal.hpp"
#include "driver/publish.hpp"
#include "ingest/line_intake.hpp"
#include "text/units.hpp"
#include "tools/spillway/commands.hpp"
#include "topology/resolve.hpp"

namespace spillway::tools {
namespace {

struct PublishArguments {
  std::string topology, stream, file, key, id;
  std::optional<Duration> delay;
  bool whole = false;
  bool json = false;

  void declare(CLI::App& command) {
    command.add_option("stream", stream, "The stream to append to")->required();
    command.add_option("file", file, "One event a line; without it, or with -, standard input");
    command.add_option("--key", key, "The ordering key of these events");
    command.add_option("--id", id,
                       "The id of a single event; if it is still kept, nothing is stored");
    add_duration(command, "--delay", delay, "Hold the events back for this long");
    command.add_flag("--whole", whole, "The whole input is one event");
    command.add_flag("--json", json, "Print JSON");
  }
};

/// Reads an input into a stream. The next lines are checked while the last are being synced.
class Publisher {
 public:
  explicit Publisher(const PublishArguments& arguments) : arguments_{arguments} {}

  int go() {
    try {
      arguments_.whole ? read_whole() : read_lines();
      finish_storing();
    } catch (const StoreError& error) {
      throw Error{fmt::format("{}{}; {}",
                              signals_.stopped() ? "stopped by " + signals_.cause() + ": " : "",
                              error.what(), how_far(!store::may_have_written(error)))};
    }
    progress_.clear();
    if (!at_end_) throw Error{fmt::format("stopped by {}; {}", signals_.cause(), how_far())};
    report();
    return unreadable_ > 0 ? exit_set_aside : exit_ok;
  }

 private:
  [[nodiscard]] bool is_ready(system::Instant deadline) const {
    std::array<pollfd, 2> fds{{{input(), POLLIN, 0}, {signals_.wakeup().fd(), POLLIN, 0}}};
    system::poll_until(fds, deadline);
    return fds[0].revents != 0;
  }

  /// Nothing at the end of the input, or at a signal.
  std::optional<std::string_view> read() {
    while (!signals_.stopped()) {
      if (!is_ready({})) finish_storing();  // A failure must not wait for a quiet producer.
      const auto bytes =
          is_ready(system::no_deadline) ? system::read_some(input(), buffer_) : std::nullopt;
      at_end_ = bytes && bytes->empty();
      if (bytes) return at_end_ ? std::nullopt : bytes;
    }
    return std::nullopt;
  }

  void read_whole() {
    std::string data;
    while (data.size() <= spec_.max_event_size + 3) {
      const auto bytes = read();
      if (!bytes) break;
      data += *bytes;
    }
    if (signals_.stopped()) return;
    ingest::Harvest harvest;
    ingest::Intake intake{spec_};
    if (const auto problem = intake.add(harvest.batch, intake.without_bom(data), labels_)) {
      throw InvalidEvent{fmt::format("{}: {}; nothing was published", source_, *problem)};
    }
    store(std::move(harvest), 1);
  }

  void read_lines() {
    ingest::LineIntake lines{spec_, source_, {}, labels_};
    const auto check = [&] {
      if (lines.wrong_form()) {
        throw InvalidEvent{
            fmt::format("{}: {}; nothing was published", source_, *lines.wrong_form())};
      }
      if (!labels_.id.empty() && lines.harvest().events > 1) {
        throw UsageError{"--id names one event, and the input has several; nothing was published"};
      }
    };
    while (const auto bytes = read()) {
      lines.feed(*bytes);
      check();
      // A slow producer's lines are not kept waiting for more.
      const bool is_due = lines.harvest().size() >= 4 * text::mib ||
                          !is_ready(system::steady_now() + std::chrono::microseconds{200});
      if (is_due && labels_.id.empty()) store(lines.take(), lines.position().lines);
      if (progress_.is_due()) show_progress(lines.position());
    }
    if (at_end_) lines.finish();
    check();
    if (at_end_ || labels_.id.empty()) store(lines.take(), lines.position().lines);
  }

  void store(ingest::Harvest harvest, std::uint64_t through_line) {
    if (harvest.size() == 0) return;
    finish_storing();
    storing_ = std::async(std::launch::async, [this, through_line, taken = std::move(harvest)] {
      store::Append append{.packed = taken.batch.packed, .unreadable = taken.unreadable};
      if (arguments_.delay > Duration::zero()) append.due = system::wall_now() + *arguments_.delay;
      const auto appended =
          driver::publish(log_, spec_, append, session_.store->patience().deadline());
      if (total_.stored == 0) total_.first = appended.first;
      if (appended.stored > 0) last_ = appended.first + appended.stored - 1;
      total_.stored += appended.stored;
      total_.duplicates += appended.duplicates;
      lines_stored_ = through_line;
      for (const auto& line : taken.unreadable) {
        if (++unreadable_ <= most_shown) complain(line.error);
      }
    });
  }

  void finish_storing() {
    if (storing_.valid()) storing_.get();
  }

  void show_progress(ingest::LinePosition position) {
    struct stat status {};
    ::fstat(input(), &status);
    const double fraction =
        static_cast<double>(position.bytes) / static_cast<double>(status.st_size);
    progress_.show(text::counted(position.lines, "line"), position.lines,
                   status.st_size > 0 ? std::optional{fraction} : std::nullopt);
  }

  [[nodiscard]] std::string how_far(bool is_certain = true) const {
    if (!is_certain)
      return fmt::format("the first {} lines were published for certain", lines_stored_);
    if (lines_stored_ == 0) return "nothing was published";
    return fmt::format("lines 1 to {} were published, and the rest were not", lines_stored_);
  }

  void report() const {
    if (unreadable_ > 0) {
      complain(fmt::format("{} kept as dead letters; see: spillway dead list {} {}",
                           text::counted(unreadable_, "unreadable line"), arguments_.topology,
                           arguments_.stream));
    }
    const bool has_offsets = total_.stored > 0 && total_.first > 0;
    if (arguments_.json) {
      const auto offset = [&](std::uint64_t value) {
        return has_offsets ? std::to_string(value) : "null";
      };
      return print_line(fmt::format(
          R"({{"stream":"{}","published":{},"first":{},"last":{},"duplicates":{},"unreadable":{}}})",
          arguments_.stream, total_.stored, offset(total_.first), offset(last_), total_.duplicates,
          unreadable_));
    }
    std::string line =
        fmt::format("published {} to {}", text::counted(total_.stored, "event"), arguments_.stream);
    if (has_offsets) line += fmt::format(", offsets {} to {}", total_.first, last_);
    if (!has_offsets && arguments_.delay)
      line += ", due in " + text::format_duration(*arguments_.delay);
    if (total_.duplicates > 0)
      line += "; left out " + text::counted(total_.duplicates, "duplicate");
    print_line(line);
  }

  [[nodiscard]] int input() const { return file_ ? file_.get() : STDIN_FILENO; }

  static constexpr std::uint64_t most_shown = 100;

  const PublishArguments& arguments_;
  const bool is_stdin_ = arguments_.file.empty() || arguments_.file == "-";
  const std::string source_ = is_stdin_ ? "stdin" : arguments_.file;
  // Opening a named pipe waits, so it comes before signals are taken over.
  system::Fd file_ = is_stdin_ ? system::Fd{} : system::open_file(source_, O_RDONLY);
  Signals signals_;
  Session session_{arguments_.topology, {std::chrono::seconds{30}, signals_.token()}};
  const StreamSpec& spec_ = topology::public_stream_named(session_.topology, arguments_.stream);
  store::StreamLog& log_ = session_.store->stream(arguments_.stream);
  const ingest::Labels labels_{arguments_.key, arguments_.id};
  std::vector<char> buffer_ = std::vector<char>(256 * text::kib);
  ProgressLine progress_;
  bool at_end_ = false;

  // Written by the one store at a time.
  store::Appended total_;
  std::uint64_t last_ = 0;
  std::uint64_t unreadable_ = 0;
  std::uint64_t lines_stored_ = 0;
  std::future<void> storing_;
};

int publish(const PublishArguments& arguments) { return Publisher{arguments}.go(); }

}  // namespace

void add_publish(Commands& commands) {
  commands.add(commands.app(), "publish", "Append events to a stream, durably",
               "find . -name '*.png' | spillway publish resize.yaml images", publish);
}

}  // namespace spillway::tools
