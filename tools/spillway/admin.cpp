#include <fmt/format.h>

#include "common/manual.hpp"
#include "common/terminal.hpp"
#include "driver/publish.hpp"
#include "driver/reload.hpp"
#include "starter_topology.hpp"
#include "starter_worker.hpp"
#include "system/fd.hpp"
#include "tools/http/tokens.hpp"
#include "tools/spillway/commands.hpp"
#include "topology/json_schema.hpp"
#include "topology/resolve.hpp"

namespace spillway::tools {
namespace {

struct InitArguments {
  std::string folder = ".";

  void declare(CLI::App& command) { command.add_option("folder", folder, "Where to write them"); }
};

int init(const InitArguments& arguments) {
  const auto folder = std::filesystem::absolute(arguments.folder);
  const std::array files{std::pair{folder / "topology.yaml", starter_topology},
                         std::pair{folder / "worker.sh", starter_worker}};
  for (const auto& [path, content] : files) {
    if (exists(path)) throw Error{path.string() + " exists already; nothing was written"};
  }
  create_directories(folder);
  for (const auto& [path, content] : files) {
    system::write_file(path, content);
    permissions(path, static_cast<std::filesystem::perms>(path.extension() == ".sh" ? 0755 : 0644));
  }
  print_line(fmt::format("wrote topology.yaml and worker.sh in {}; the first says how to try them",
                         arguments.folder));
  return exit_ok;
}

struct AdminArguments {
  std::string topology, folder;
  bool publish = false, replace = false;

  void declare(CLI::App& command) {
    if (command.get_name() == "backup")
      command.add_option("folder", folder, "A folder that is new or empty")->required();
    if (command.get_name() != "token") return;
    command.add_flag("--publish", publish, "The token that can only publish");
    command.add_flag("--new", replace, "Replace it first; runtimes use the new one once restarted");
  }
};

int reload(const AdminArguments& arguments) {
  driver::request_reload(*Session{arguments.topology}.store);
  print_line("reloaded; routes that changed finish their running attempts first");
  return exit_ok;
}

int back_up(const AdminArguments& arguments) {
  const Session session{arguments.topology};
  allow_descriptors(UINT64_MAX);  // It holds every file of the data folder open.
  const auto take_in = [&](const std::string& stream, store::StreamLog& log, auto page) {
    const auto spec = session.topology.streams.find(stream);
    const bool is_named = spec != session.topology.streams.end();
    driver::take_in(log, is_named ? spec->second : StreamSpec{.format = Format::bytes}, page);
  };
  const auto folder = weakly_canonical(std::filesystem::absolute(arguments.folder));
  session.store->back_up(folder.has_filename() ? folder : folder.parent_path(), take_in);
  print_line(
      fmt::format("backed up to {}; to restore, stop the runtime and put that folder in place of "
                  "the data folder",
                  arguments.folder));
  return exit_ok;
}

int import_folder(const AdminArguments& arguments) {
  const Topology topology = topology::resolve(Topology::load(arguments.topology));
  if (topology.database.empty()) throw UsageError{"the topology has no `database` to import into"};
  become_owner_of_data(topology);
  allow_descriptors(UINT64_MAX);
  store::import_data(topology);
  print_line(fmt::format("moved {} into the database; its files are left, but are no longer read",
                         topology::data_folder(topology).string()));
  return exit_ok;
}

int token(const AdminArguments& arguments) {
  const Session session{arguments.topology};
  print_line(http::token_for(arguments.publish ? http::Access::publish : http::Access::all,
                             *session.store, session.topology, arguments.replace));
  return exit_ok;
}

struct NoArguments {
  void declare(CLI::App& /*command*/) {}
};

int schema(const NoArguments& /*arguments*/) {
  print_line(topology::json_schema());
  return exit_ok;
}

struct CompletionArguments {
  std::string shell = "bash";
  const CLI::App* program = nullptr;

  void declare(CLI::App& command) {
    command.add_option("shell", shell, "bash or zsh")->check(CLI::IsMember({"bash", "zsh"}));
    program = command.get_parent();
  }
};

int completion(const CompletionArguments& arguments) {
  print(completion_script(*arguments.program, arguments.shell));
  return exit_ok;
}

}  // namespace

void add_admin(Commands& commands) {
  CLI::App& app = commands.app();
  commands.add(app, "reload", "Have the running runtime read its topology again",
               "spillway reload sync.yaml", reload);
  commands.add(app, "backup", "Copy all data as it is at one instant, also while running",
               "spillway backup sync.yaml /backups/monday", back_up);
  commands.add(app, "import", "Move a stopped data folder into the topology's database",
               "spillway import sync.yaml", import_folder);
  commands.add(
      app, "token", "Print the token for HTTP",
      "curl -H \"Authorization: Bearer $(spillway token sync.yaml)\" 127.0.0.1:7340/metrics",
      token);
  commands.add(app, "init", "Write a starter topology and worker", "spillway init my-first", init);
  commands.add(app, "schema", "Print the JSON Schema of topologies, for an editor",
               "spillway schema > topology.schema.json", schema);
  commands.add(app, "completion", "Print a script for a shell's tab completion",
               "source <(spillway completion bash)", completion);
}

}  // namespace spillway::tools
