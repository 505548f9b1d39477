#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "store/store.hpp"

// What every command has in common.
namespace spillway::tools {

enum ExitCode : std::uint8_t {
  exit_ok = 0,
  exit_failed = 1,
  exit_usage = 2,
  exit_set_aside = 3,
  exit_out_of_time = 4,
};

/// A topology and its store, for a command that needs no runtime. Root becomes the data's owner.
struct Session {
  explicit Session(const std::string& file, store::Patience patience = {});

  Topology topology;
  std::unique_ptr<store::Store> store;
};

/// Parses the command line and runs the action that it chose. Errors become messages and exit
/// codes; `on_error` hears of them too.
int run_program(CLI::App& app, int argc, char** argv, const std::function<int()>& action,
                const std::function<void(const std::string&)>& on_error = {});

/// Only for root, whose files in a service's data folder would lock the service out.
void become_owner_of_data(const Topology& topology);

/// Children inherit the limit, and old programs break on a high one, so it is raised only at need.
void allow_descriptors(std::uint64_t needed);
void allow_enough_descriptors(const Topology& topology);

/// Quoted, if a shell would need that.
std::string shell_word(const std::string& text);

void add_topology(CLI::App& command, std::string& file);
CLI::Option* add_duration(CLI::App& command, const std::string& name,
                          std::optional<Duration>& value, const std::string& help);

/// An RFC 3339 time, a date, or a duration that means so long ago. Throws UsageError.
Time parse_moment(const std::string& text);

}  // namespace spillway::tools
