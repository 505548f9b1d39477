#include "common/program.hpp"
#include "common/terminal.hpp"
#include "inspect/collect.hpp"
#include "tools/actor-stats/tables.hpp"

int main(int argc, char** argv) try {
  using namespace spillway;
  using namespace spillway::tools;
  CLI::App app{"Shows a topology's routes, jobs, limits and actors, whether or not it is running.",
               "actor-stats"};
  std::string file;
  bool json = false;
  add_topology(app, file);
  app.add_flag("--json", json, "Print JSON");
  return run_program(app, argc, argv, [&] {
    const Session session{file};
    const Stats stats = inspect::collect_stats(*session.store, session.topology,
                                               inspect::ask_runtime(*session.store));
    print(json ? stats.to_json() + '\n' : tables_of(stats));
    return exit_ok;
  });
} catch (const std::exception&) {
  return spillway::tools::exit_failed;
}
