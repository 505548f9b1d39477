#include "jobs/job_commands.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <xxhash.h>

#include "ingest/intake.hpp"
#include "process/output_log.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::jobs {
namespace {

constexpr std::uint64_t largest_page = 64 * text::mib;
constexpr std::uint64_t largest_pin = 4096 * text::mib;

std::string hashed(std::string_view item) {
  const auto hash = XXH3_128bits(item.data(), item.size());
  return fmt::format("\n{:016x}{:016x}", hash.high64, hash.low64);  // No item has a newline.
}

}  // namespace

std::filesystem::path pins_folder(const Topology& topology, const std::string& job) {
  return topology::node_folder(topology) / "pins" / job;
}

JobCommands::JobCommands(const Topology& topology, std::string job, process::KeeperSlot& keeper,
                         system::Log& log, const system::Wakeup& wakeup, Attend attend)
    : name_{std::move(job)},
      job_{topology.jobs.at(name_)},
      items_{topology.streams.at(topology::job_stream(name_))},
      keeper_{keeper},
      log_{log},
      wakeup_{wakeup},
      attend_{std::move(attend)} {}

void JobCommands::run(const std::string& what, const Command& command,
                      std::vector<std::string> environment, const process::Child::Sink& out) {
  process::OutputLog err{log_, name_, what, "stderr"};
  std::optional<process::Child> child;
  try {
    child.emplace(keeper_.get(), command, std::move(environment),
                  process::Child::Sinks{out, [&](std::string_view bytes) { err.feed(bytes); }});
  } catch (const process::CannotStart& error) {
    throw RunFailed{what + ": " + error.what()};
  } catch (const std::length_error& error) {
    throw RunFailed{what + ": " + error.what()};
  }
  child->close_input();
  while (!child->exit()) {
    if (child->wait(attend_(), wakeup_.fd())) wakeup_.clear();
  }
  err.finish();
  const process::Exit exit = child->exit().value();
  if (exit.code != 0) throw RunFailed{err.explain(what + ' ' + exit.describe())};
}

void JobCommands::pin(const std::filesystem::path& folder) {
  std::filesystem::remove_all(folder);
  system::make_folders(folder);
  for (const auto& [name, command] : job_.pins) {
    const std::string what = "pin " + name;
    const auto path = folder / name;
    const system::Fd file = system::open_file(path, O_WRONLY | O_CREAT);
    std::uint64_t size = 0;
    bool has_content = false;
    run(what, command, {}, [&](std::string_view bytes) {
      const auto content = size == 0 ? text::without_bom(bytes) : bytes;
      has_content = has_content || content.find_first_not_of(" \t\r\n") != std::string_view::npos;
      size += bytes.size();
      if (size > largest_pin)
        throw RunFailed{what + " printed over " + text::format_size(largest_pin)};
      system::write_all(file.get(), bytes, path);
    });
    if (!has_content) throw RunFailed{what + " printed nothing"};
    system::sync_path(path);
  }
  system::sync_path(folder);
}

Page JobCommands::list(const std::string& after) {
  Page page;
  ingest::Intake intake{items_};
  text::LineSplitter lines{items_.max_event_size};
  std::size_t line_number = 0;
  const auto take = [&](const text::Line& line) {
    ++line_number;
    const auto item = text::without_bom(line.text);
    if (text::is_blank(item)) return;
    const auto long_id = item.size() > 256 ? hashed(item) : "";
    const auto problem =
        line.cut ? intake.too_large()
                 : intake.add(page.items, item, {.id = long_id.empty() ? item : long_id});
    if (problem) {
      throw RunFailed{fmt::format("line {} of list is no valid item ({}): {}", line_number,
                                  *problem, text::excerpt(item))};
    }
    if (page.items.packed.size() > largest_page) {
      throw RunFailed{
          fmt::format("list printed over {} at once; it must stop at $SPILLWAY_PAGE items",
                      text::format_size(largest_page))};
    }
    ++page.count;
    page.last = item;
  };
  run("list", job_.list, {fmt::format("SPILLWAY_PAGE={}", job_.page), "SPILLWAY_AFTER=" + after},
      [&](std::string_view bytes) { lines.feed(bytes, take); });
  lines.finish(take);
  return page;
}

}  // namespace spillway::jobs
