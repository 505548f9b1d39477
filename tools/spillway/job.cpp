#include <fmt/format.h>

#include "common/terminal.hpp"
#include "jobs/dry_run.hpp"
#include "jobs/job_state.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"
#include "tools/spillway/commands.hpp"
#include "tools/spillway/host.hpp"
#include "topology/resolve.hpp"

namespace spillway::tools {
namespace {

struct JobArguments {
  std::string topology, job;
  bool dry_run = false;
  bool json = false;

  void declare(CLI::App& command) {
    command.add_option("job", job, "The job to run")->required();
    command.add_flag("--dry-run", dry_run,
                     "Print the items that a run would take, and change nothing");
    command.add_flag("--json", json, "Print the result as JSON");
  }
};

int rehearse(const JobArguments& arguments, const Topology& topology) {
  const Signals signals;
  system::Log log{false};
  std::string lines;
  const auto found = jobs::dry_run(topology, arguments.job, SPILLWAY_KEEPER_PATH, log,
                                   signals.token(), [&](std::string_view item) {
                                     if (!arguments.json) lines += text::printable(item) + '\n';
                                     if (lines.size() > 64 * text::kib)
                                       print(std::exchange(lines, {}));
                                   });
  print(lines);
  if (arguments.json) {
    print_line(
        fmt::format(R"({{"dry_run":true,"pages":{},"items":{},"filtered":{},"list_repeats":{}}})",
                    found.pages, found.items, found.filtered, found.list_repeats));
  } else if (topology.jobs.at(arguments.job).list.empty()) {
    print_line("dry run: a real run would call the worker once");
  } else {
    print_line(fmt::format(
        "dry run: a real run would take {} from {}, and filter out {}{}",
        text::counted(found.items, "item"), text::counted(found.pages, "page"), found.filtered,
        found.list_repeats ? "; more may follow, since list moves on only as items are done" : ""));
  }
  return exit_ok;
}

int run_and_watch(const JobArguments& arguments, store::Store& store, const Signals& signals) {
  ProgressLine progress;
  bool told_joined = false;
  const auto watch = [&](const JobRun& run, bool joined) {
    if (joined && !std::exchange(told_joined, true)) {
      complain(
          fmt::format("run {} is already running, so no other starts; waiting for it", run.number));
    }
    if (!progress.is_due()) return;
    progress.show(fmt::format("{}, {} of {} done, {} dead", text::counted(run.pages, "page"),
                              run.done, text::counted(run.items, "item"), run.dead),
                  run.done, std::nullopt);
  };
  const auto run = jobs::request_run(store, arguments.job, watch, signals.token());
  progress.clear();
  if (!run)
    throw Error{"stopped by " + signals.cause() + "; the run goes on whenever a runtime runs"};

  const Duration took = run->ended.value_or(run->started) - run->started;
  print_line(arguments.json
                 ? to_json(*run)
                 : fmt::format("job {}, run {}: {} after {}; {}, {}, {} done, {} dead{}{}",
                               arguments.job, run->number, run->outcome,
                               text::format_duration(took), text::counted(run->pages, "page"),
                               text::counted(run->items, "item"), run->done, run->dead,
                               run->error.empty() ? "" : "; ", text::printable(run->error)));
  if (run->outcome == "timeout") return exit_out_of_time;
  if (run->outcome == "failed" && run->dead == 0) return exit_failed;
  return run->outcome == "done" && run->dead == 0 ? exit_ok : exit_set_aside;
}

int run_job(const JobArguments& arguments) {
  const Session session{arguments.topology};
  topology::job_named(session.topology, arguments.job);
  if (arguments.dry_run) return rehearse(arguments, session.topology);
  if (session.store->fleet().describe_live())
    return run_and_watch(arguments, *session.store, Signals{});
  Host host{Topology::load(arguments.topology), {.only_job = arguments.job}, std::nullopt};
  host.runtime().start(host.signals().token());
  return run_and_watch(arguments, *session.store, host.signals());
}

}  // namespace

void add_job(Commands& commands) {
  CLI::App& job = *commands.app().add_subcommand("job", "Run a job by hand");
  job.require_subcommand(1)->footer("Example:\n  spillway job run registry.yaml cleanup");
  commands.add(job, "run", "Run a job now, and wait for its end",
               "spillway job run registry.yaml cleanup --dry-run", run_job);
}

}  // namespace spillway::tools
