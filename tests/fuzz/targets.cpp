// libFuzzer targets for the parsers that Spillway has of its own. SPILLWAY_FUZZ names the one to
// run; `tools/dev fuzz` runs each in turn. A parser may refuse its input, and must do nothing else.

#include <cstdlib>
#include <map>

#include "core/mail.hpp"
#include "core/retry.hpp"
#include "core/schedule.hpp"
#include "ingest/line_intake.hpp"
#include "jobs/job_state.hpp"
#include "text/command_template.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"
#include "worker/line_protocol.hpp"

namespace spillway::fuzz {
namespace {

void insist(bool holds) {
  if (!holds) std::abort();
}

std::vector<std::string> lines_in(std::string_view input, std::size_t piece, std::size_t limit) {
  std::vector<std::string> lines;
  text::LineSplitter splitter{limit};
  const auto keep = [&](const text::Line& line) { lines.emplace_back(line.text); };
  for (std::size_t at = 0; at < input.size(); at += piece)
    splitter.feed(input.substr(at, piece), keep);
  splitter.finish(keep);
  return lines;
}

/// The first line is the event, and the others are the command.
void templates(std::string_view input) {
  auto command = lines_in(input, input.size() + 1, input.size());
  if (command.size() < 2) return;
  const std::string event = command[0];
  command.erase(command.begin());
  text::JsonReader reader;
  const Command filled = text::CommandTemplate{command}.fill(event, reader);
  insist(filled.size() == command.size() && filled[0] == command[0]);
}

void units(std::string_view input) {
  if (const auto duration = text::parse_duration(input)) {
    insist(*duration >= Duration::zero() && !text::format_duration(*duration).empty());
  }
  if (const auto size = text::parse_size(input)) insist(!text::format_size(*size).empty());
  if (const auto time = text::parse_time(std::string{input})) text::format_time(*time);
}

void cron(std::string_view input) {
  const core::Schedule schedule{{.schedule = std::string{input}, .timezone = "Europe/Berlin"}};
  const Time start{std::chrono::seconds{1'806'190'000}};  // The night on which clocks change.
  const Time first = schedule.next_after(start);
  insist(first > start);
  if (first != core::never) insist(schedule.newest_due(start, first) == first);
}

template <class Record>
void reread(std::string_view input) {
  const auto bytes = core::encode(core::decode<Record>(input));
  insist(core::encode(core::decode<Record>(bytes)) == bytes);
}

void rows(std::string_view input) {
  if (input.empty()) return;
  const auto kind = static_cast<unsigned char>(input[0]) % 6;
  input.remove_prefix(1);
  if (kind == 0) reread<core::Progress>(input);
  if (kind == 1) reread<core::History>(input);
  if (kind == 2) reread<jobs::JobState>(input);
  if (kind == 3) reread<core::Bulletin>(input);
  if (kind == 4) reread<core::Dispatch>(input);
  while (kind == 5 && !input.empty()) core::take_event(input);
}

void replies(std::string_view input) {
  static const worker::Crew crew{
      topology::resolve(Topology::parse("{streams: {s: {}, out: {key: /k}}, routes: {r: {from: s, "
                                        "to: out, batch: 2, serve: [x]}}}")),
      "r",
      {}};
  const std::array<core::Task, 2> tasks{{{.offset = 1}, {.offset = 2}}};
  worker::ReplyReader::id_in_start(input);
  worker::ReplyReader reader{crew};
  if (!reader.load(input) || reader.is_heartbeat()) return;
  const auto verdicts = reader.verdicts({.tasks = tasks}, {});
  insist(verdicts.size() == 1 || verdicts.size() == tasks.size());
  for (const worker::Verdict& verdict : verdicts) {
    for (std::string_view rest = verdict.output.packed; !rest.empty();) {
      insist(!text::JsonReader{}.load(core::take_event(rest).data));
    }
  }
}

void lines(std::string_view input) {
  insist(lines_in(input, input.size() % 7 + 1, 20) == lines_in(input, input.size() + 1, 20));
  const StreamSpec spec{.key = "/k", .id = "/i/0", .max_event_size = 200};
  ingest::LineIntake intake{spec, "input"};
  intake.feed(input);
  intake.finish();
  insist(intake.wrong_form() || intake.position().bytes == input.size());
}

void topologies(std::string_view input) {
  const Topology topology = topology::resolve(Topology::parse(input));
  for (const auto& [name, route] : topology.routes) {
    insist(core::worst_hold({topology, name}).blocked > Duration::zero());
  }
}

}  // namespace
}  // namespace spillway::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace spillway::fuzz;
  static const std::map<std::string_view, void (*)(std::string_view)> targets{
      {"templates", templates},
      {"units", units},
      {"cron", cron},
      {"rows", rows},
      {"replies", replies},
      {"lines", lines},
      {"topologies", topologies}};
  static const char* const name = std::getenv("SPILLWAY_FUZZ");
  static const auto target = targets.at(name == nullptr ? "" : name);
  try {
    target({reinterpret_cast<const char*>(bytes), size});
  } catch (const spillway::Error&) {
    return 0;
  } catch (const spillway::text::TemplateError&) {
    return 0;
  }
  return 0;
}
