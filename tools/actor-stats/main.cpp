#include <sys/ioctl.h>
#include <unistd.h>

#include <sstream>

#include "common/program.hpp"
#include "common/signals.hpp"
#include "common/terminal.hpp"
#include "inspect/collect.hpp"
#include "inspect/diagnose.hpp"
#include "inspect/health.hpp"
#include "text/escape.hpp"
#include "tools/actor-stats/tables.hpp"

namespace spillway::tools {
namespace {

struct Arguments {
  std::string topology, why;
  bool json = false, watch = false, check = false;
  std::optional<Duration> interval;
};

struct View {
  std::string text;
  ExitCode code = exit_ok;
};

View health_view(const std::vector<std::string>& problems, bool as_json) {
  View view{problems.empty() ? "ok\n" : "", problems.empty() ? exit_ok : exit_failed};
  for (const auto& problem : problems) view.text += text::printable(problem) + '\n';
  if (as_json) view.text = inspect::health_json(problems) + '\n';
  return view;
}

View look(const Session& session, const Arguments& arguments) {
  store::Store& store = *session.store;
  const Stats stats = inspect::collect_stats(store, session.topology, inspect::ask_runtimes(store));
  if (arguments.check)
    return health_view(inspect::health_problems(session.topology, stats), arguments.json);
  if (arguments.why.empty()) return {arguments.json ? stats.to_json() + '\n' : tables_of(stats)};
  const auto found = inspect::diagnose(store, session.topology, stats, arguments.why,
                                       shell_word(arguments.topology));
  return {arguments.json ? inspect::to_json(found) + '\n'
                         : explanation_of(stats, arguments.why, found)};
}

/// Draws over the last frame. Lines that do not fit are cut, and not wrapped.
std::string frame_of(const std::string& text) {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  std::string frame = "\033[H\033[?7l";
  std::istringstream lines{text};
  int row = 0;
  for (std::string line; std::getline(lines, line) && ++row != size.ws_row;)
    frame += "\033[K" + line + '\n';
  return frame + "\033[J\033[?7h";
}

int show(const Arguments& arguments) {
  if (!arguments.watch) {
    const View view = look(Session{arguments.topology}, arguments);
    print(view.text);
    return view.code;
  }
  const Signals signals;
  const Session session{arguments.topology};
  const bool redraws = ::isatty(STDOUT_FILENO) != 0 && !arguments.json;
  while (!signals.stopped()) {
    const View view = look(session, arguments);
    print(redraws ? frame_of(view.text) : view.text);
    signals.wait(arguments.interval.value_or(std::chrono::seconds{1}));
  }
  return exit_ok;
}

}  // namespace
}  // namespace spillway::tools

int main(int argc, char** argv) try {
  using namespace spillway::tools;
  CLI::App app{"Shows a topology's routes, jobs, limits and actors, whether or not it is running.",
               "actor-stats"};
  Arguments arguments;
  add_topology(app, arguments.topology);
  app.add_flag("--json", arguments.json, "Print JSON");
  auto* why =
      app.add_option("--why", arguments.why, "Say what holds this route back, and what clears it")
          ->type_name("ROUTE");
  app.add_flag("--check", arguments.check,
               "Exit 1 if the runtime is down or frozen, or a route lags, is in an outage or is "
               "crash-looping")
      ->excludes(why);
  auto* watch = app.add_flag("--watch", arguments.watch, "Keep the view up to date");
  add_duration(app, "--interval", arguments.interval, "How often, in place of every second")
      ->needs(watch);
  app.footer("Example:\n  actor-stats sync.yaml --why download");
  return run_program(app, argc, argv, [&] { return show(arguments); });
} catch (const std::exception&) {
  return spillway::tools::exit_failed;
}
