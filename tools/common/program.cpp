#include "common/program.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstdlib>

#include "common/manual.hpp"
#include "common/terminal.hpp"
#include "store/postgres/left_behind.hpp"
#include "system/fd.hpp"
#include "text/suggest.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::tools {
namespace {

int end_with(int code) {
  if (store::postgres::has_left_a_thread_behind) std::quick_exit(code);
  return code;
}

/// CLI11 would only say that one is required.
void check_subcommand(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (names.empty() || word.starts_with('-') || std::count(names.begin(), names.end(), word) > 0)
    return;
  const auto hint =
      word.starts_with("stat") ? "; use the program actor-stats" : text::suggestion(word, names);
  throw UsageError{"unknown command '" + word + "'" + hint};
}

}  // namespace

Session::Session(const std::string& file, store::Patience patience)
    : topology{topology::resolve(Topology::load(file))},
      store{store::open_store(topology, std::move(patience))} {
  allow_enough_descriptors(topology);
  become_owner_of_data(topology);
}

void allow_descriptors(std::uint64_t needed) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::clamp(needed, limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void allow_enough_descriptors(const Topology& topology) {
  std::uint64_t needed = (topology.http.empty() ? 128 : 700) + topology.streams.size() * 16;
  for (const auto& [name, route] : topology.routes) needed += 2 + route.concurrency * 9UL;
  for (const auto& [name, job] : topology.jobs) needed += 32 + job.route.concurrency * 9UL;
  allow_descriptors(needed);
}

void become_owner_of_data(const Topology& topology) {
  struct stat owner {};
  const auto state = topology::data_folder(topology) / "state.db";
  if (::geteuid() != 0 || ::stat(state.c_str(), &owner) != 0 || owner.st_uid == 0) return;
  if (::setgroups(0, nullptr) != 0 || ::setgid(owner.st_gid) != 0 || ::setuid(owner.st_uid) != 0) {
    system::fail("cannot become the owner of " + state.string());
  }
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view{"/._-"}.find(c) != std::string::npos;
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return text;
  return '\'' + boost::replace_all_copy(text, "'", R"('\'')") + '\'';
}

int run_program(CLI::App& app, int argc, char** argv, const std::function<int()>& action,
                const std::function<void(const std::string&)>& on_error) {
  // If a standard descriptor is closed, a file of the store would get its number, and the log.
  for (int fd = 0; fd < 3; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  const auto fail = [&](const std::string& message, ExitCode code) {
    complain(message);
    if (on_error) on_error(message);
    return end_with(code);
  };
  try {
    app.set_version_flag("--version", app.get_name() + " " SPILLWAY_VERSION);
    // These two are for the build, which installs what they print.
    const std::string_view only = argc == 2 ? argv[1] : "";
    if (only == "--print-man" || only == "--print-completion") {
      print(only == "--print-man" ? man_page(app) : completion_script(app, "bash"));
      return exit_ok;
    }
    if (argc > 1) check_subcommand(app, argv[1]);
    app.parse(argc, argv);
    return end_with(action());
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return fail(std::string{error.what()} + "; see --help", exit_usage);
  } catch (const UsageError& error) {
    return fail(error.what(), exit_usage);
  } catch (const std::exception& error) {
    return fail(error.what(), exit_failed);
  }
}

void add_topology(CLI::App& command, std::string& file) {
  command.add_option("topology", file, "The topology file")->required();
}

CLI::Option* add_duration(CLI::App& command, const std::string& name,
                          std::optional<Duration>& value, const std::string& help) {
  const auto set = [name, &value](const std::string& text) {
    value = text::parse_duration(text);
    if (!value)
      throw UsageError{name + " needs a duration with a unit, such as 30s, not '" + text + "'"};
  };
  return command.add_option_function<std::string>(name, set, help)->type_name("DURATION");
}

Time parse_moment(const std::string& text) {
  if (const auto ago = text::parse_duration(text)) return system::wall_now() - *ago;
  if (const auto time = text::parse_time(text)) return *time;
  if (const auto midnight = text::parse_time(text + "T00:00:00Z")) return *midnight;
  throw UsageError{"'" + text + "' is no time; write 2027-01-02T03:04:05Z, 2027-01-02 (in UTC), " +
                   "or 2h for two hours ago"};
}

}  // namespace spillway::tools
