#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "common/signals.hpp"
#include "common/terminal.hpp"
#include "core/lineage.hpp"
#include "driver/drain.hpp"
#include "driver/publish.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"
#include "tools/spillway/commands.hpp"
#include "topology/resolve.hpp"

namespace spillway::tools {
namespace {

struct ReadArguments {
  std::string topology, stream;
  std::uint64_t from = 0;
  bool follow = false;
  bool json = false;

  void declare(CLI::App& command) {
    command.add_option("stream", stream, "The stream to read")->required();
    command.add_option("--from", from, "The first offset; the default is the oldest that is kept")
        ->check(CLI::Range(std::int64_t{0}, std::int64_t{1} << core::offset_bits).description(""));
    command.add_flag("--follow", follow, "Wait for more events");
    command.add_flag("--json", json, "Print each event's id, key and time too");
  }
};

std::string lines_of(const core::Slice& slice, const ReadArguments& arguments, Format format) {
  const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
  std::string out;
  for (const core::SliceEvent& event : slice.events) {
    const auto start = out.size();
    if (arguments.json) {
      out += fmt::format(R"({{"event":"{}:{}","time":"{}","key":)", arguments.stream, event.offset,
                         text::format_time(event.published));
      text::append_json_string_or_null(out, event.key);
      out += R"(,"data":)";
      text::append_json_data(out, format, event.data);
      out += '}';
    } else {
      out += format == Format::bytes ? text::base64(event.data) : event.data;
    }
    if (is_terminal)
      out.replace(start, out.size(), text::printable(std::string_view{out}.substr(start)));
    if (out.size() == start || !out.ends_with('\n')) out += '\n';
  }
  return out;
}

int read_stream(const ReadArguments& arguments) {
  const Signals signals;
  std::signal(SIGPIPE, SIG_DFL);  // As with cat, a reader that has had enough is no error.
  const Session session{arguments.topology, {.stop = signals.token()}};
  const StreamSpec& spec = topology::public_stream_named(session.topology, arguments.stream);
  store::StreamLog& log = session.store->stream(arguments.stream);
  store::Hold bells;
  if (arguments.follow) {
    bells = session.store->listen([&](const std::string& topic) {
      if (topic == store::stream_topic(arguments.stream)) signals.wakeup().signal();
    });
  }
  driver::release_all_due(log, spec);
  const store::Bounds bounds = log.bounds();
  const RouteSpec everything;
  driver::Filter filter{everything};
  core::Demand demand{
      std::min(arguments.from == 0 ? bounds.first : arguments.from, bounds.last + 1), 10'000};
  while (!signals.stopped() && (arguments.follow || demand.from <= bounds.last)) {
    auto slice = driver::read_slice(log, demand, filter);
    if (slice.diverged_after) {
      complain("the stream was replaced; going on from offset " +
               std::to_string(*slice.diverged_after + 1));
      demand = {*slice.diverged_after + 1, demand.events};
      continue;
    }
    if (slice.from > demand.from) {
      complain(fmt::format("offsets {} to {} are no longer kept", demand.from, slice.from - 1));
    }
    std::erase_if(slice.events, [&](const auto& event) { return event.offset < arguments.from; });
    print(lines_of(slice, arguments, spec.format));
    demand.from = slice.through + 1;
    core::remember(demand.landmarks, slice.landmarks);
    if (slice.has_news()) continue;
    signals.wait(std::min<Duration>(driver::release_all_due(log, spec).value_or(Duration::max()),
                                    std::chrono::seconds{1}));
  }
  return signals.stopped() && !arguments.follow ? exit_failed : exit_ok;
}

}  // namespace

void add_read(Commands& commands) {
  commands.add(commands.app(), "read", "Print a stream's events, one a line",
               "spillway read batch.yaml results > results.jsonl", read_stream);
}

}  // namespace spillway::tools
