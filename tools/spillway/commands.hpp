#pragma once

#include <functional>
#include <memory>

#include "common/program.hpp"

namespace spillway::tools {

/// The subcommands of `spillway`, and the one that the command line chose.
class Commands {
 public:
  explicit Commands(CLI::App& app) : app_{app} {}

  /// Adds a subcommand that takes a topology. `Arguments` has `topology`, and `declare(command)`
  /// for the rest.
  template <class Arguments>
  void add(CLI::App& parent, const std::string& name, const std::string& help,
           const std::string& example, int (*action)(const Arguments&)) {
    auto arguments = std::make_shared<Arguments>();
    CLI::App& command = *parent.add_subcommand(name, help);
    if constexpr (requires { arguments->topology; }) add_topology(command, arguments->topology);
    arguments->declare(command);
    command.footer("Example:\n  " + example);
    command.callback([this, arguments, action] {
      chosen_ = [arguments, action] { return action(*arguments); };
    });
  }

  [[nodiscard]] CLI::App& app() const { return app_; }
  [[nodiscard]] int run() const { return chosen_(); }

 private:
  CLI::App& app_;
  std::function<int()> chosen_;
};

// Each is in the file of its name.
void add_check(Commands& commands);
void add_run(Commands& commands);
void add_publish(Commands& commands);
void add_read(Commands& commands);
void add_dead(Commands& commands);
void add_pull(Commands& commands);
void add_job(Commands& commands);
void add_route_control(Commands& commands);
void add_admin(Commands& commands);

/// The last line that `next` prints.
void print_end(const std::string& reason, const std::string& message);

}  // namespace spillway::tools
