#include <string_view>

#include "tools/spillway/commands.hpp"

int main(int argc, char** argv) try {
  using namespace spillway::tools;
  CLI::App app{"Spillway drains durable event streams through supervised workers.", "spillway"};
  app.require_subcommand(1);
  app.footer(
      "Example:\n"
      "  spillway publish fetch.yaml urls urls.txt\n"
      "  spillway run fetch.yaml --until-idle\n"
      "  actor-stats fetch.yaml\n\n"
      "Exit codes: 0 all well, 1 could not do the job, 2 bad usage or topology,\n"
      "3 finished but set something aside, 4 out of time with work left.");
  Commands commands{app};
  for (const auto add : {add_check, add_run, add_publish, add_read, add_dead, add_pull, add_job,
                         add_route_control, add_admin}) {
    add(commands);
  }
  const auto on_error = [&](const std::string& message) {
    if (argc > 1 && std::string_view{argv[1]} == "next") print_end("error", message);
  };
  return run_program(
      app, argc, argv, [&] { return commands.run(); }, on_error);
} catch (const std::exception&) {
  return spillway::tools::exit_failed;  // Standard output is gone, and the error has been told.
}
