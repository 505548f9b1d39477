#include <fmt/format.h>

#include <map>
#include <set>

#include "common/terminal.hpp"
#include "driver/visit.hpp"
#include "inspect/dead_summary.hpp"
#include "inspect/overtaking.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"
#include "tools/spillway/commands.hpp"

namespace spillway::tools {
namespace {

std::map<std::string, Reason> reasons_by_name() {
  std::map<std::string, Reason> reasons;
  for (int each = 0; each <= static_cast<int>(Reason::unreadable); ++each) {
    reasons[name_of(static_cast<Reason>(each))] = static_cast<Reason>(each);
  }
  return reasons;
}

struct DeadArguments {
  std::string topology;
  std::vector<std::string> names;
  bool all = false;
  bool json = false;
  std::string reason, error, since, until;
  std::optional<std::string> key;
  std::optional<std::size_t> limit;

  void declare(CLI::App& command) {
    command.add_option("route", names, "A route or a stream, and then events such as blobs:17");
    command.add_flag("--all", all, "Every dead letter");
    command.add_option("--reason", reason, "Only those with this reason")
        ->check(CLI::IsMember(reasons_by_name()));
    command.add_option("--key", key, "Only those with this key");
    command.add_option("--error", error, "Only those whose last error holds this text");
    command.add_option("--since", since, "Only those demoted since this time, or within this long");
    command.add_option("--until", until, "Only those demoted by this time, or this long ago");
    command.add_flag("--json", json, "Print JSON, one object a line");
    if (command.get_name() != "list" && command.get_name() != "show") return;
    command.add_option("--limit", limit,
                       "Print at most this many; a table stops at 100 unless --all");
  }

  [[nodiscard]] std::string owner() const {
    return names.empty() || names[0].find(':') != std::string::npos ? "" : names[0];
  }

  [[nodiscard]] DeadFilter filter() const {
    DeadFilter chosen{.events = {names.begin() + (owner().empty() ? 0 : 1), names.end()},
                      .key = key,
                      .error = error};
    if (!reason.empty()) chosen.reason = reasons_by_name().at(reason);
    if (!since.empty()) chosen.since = parse_moment(since);
    if (!until.empty()) chosen.until = parse_moment(until);
    return chosen;
  }
};

std::string json_line(const Session& session, const DeadLetter& letter) {
  return driver::dead_letter_json(letter, driver::format_of(session.topology, letter.stream)) +
         '\n';
}

/// Visits up to `most`. Returns whether there are more. Throws Error if a named event is not dead.
bool each_chosen(const Session& session, const DeadArguments& arguments, std::size_t most,
                 const std::function<void(const DeadLetter&)>& visit) {
  const DeadFilter filter = arguments.filter();
  std::set<std::string> missing{filter.events.begin(), filter.events.end()};
  std::size_t count = 0;
  driver::each_dead_letter(*session.store, session.topology, arguments.owner(), filter,
                           [&](const auto& letter) {
                             if (++count > most) return false;
                             missing.erase(letter.event);
                             missing.erase(letter.event.substr(letter.event.find(':') + 1));
                             visit(letter);
                             return true;
                           });
  if (count <= most && !missing.empty()) {
    throw Error{fmt::format("no such dead letter: {}", fmt::join(missing, ", "))};
  }
  return count > most;
}

int list_dead(const DeadArguments& arguments) {
  const Session session{arguments.topology};
  Table table{{"EVENT", "ROUTE", "KEY", "REASON", "ATTEMPTS", "TIME", "DATA", "ERROR"}};
  const auto most = arguments.limit.value_or(arguments.json || arguments.all ? SIZE_MAX - 1 : 100);
  std::string lines;
  const bool has_more = each_chosen(session, arguments, most, [&](const DeadLetter& letter) {
    if (arguments.json) {
      lines += json_line(session, letter);
      if (lines.size() > 64 * text::kib) print(std::exchange(lines, {}));
      return;
    }
    if (table.size() == 10'000) print(table.take_text());
    table.add({letter.event, letter.route, text::excerpt(letter.key, 24), name_of(letter.reason),
               std::to_string(letter.attempts.size()), text::format_time(letter.time),
               text::excerpt(letter.data, 40), text::excerpt(letter.error, 100)});
  });
  if (!arguments.json) lines = table.size() == 0 ? "no dead letters\n" : table.text();
  print(lines);
  if (has_more)
    complain("there are more; see them with --all, or grouped with `spillway dead summary`");
  return exit_ok;
}

std::string details_of(const DeadLetter& letter) {
  std::string out = fmt::format(
      "event   {}\nroute   {}\nkey     {}\nreason  {}\ntime    {}\nerror   {}\ndata    {}\n",
      letter.event, letter.route, text::printable(letter.key), name_of(letter.reason),
      text::format_time(letter.time), text::printable(letter.error), text::printable(letter.data));
  Table attempts{{"STARTED", "TOOK", "OUTCOME", "ERROR"}};
  for (const Attempt& attempt : letter.attempts) {
    attempts.add({text::format_time(attempt.started), text::format_duration(attempt.duration),
                  name_of(attempt.outcome), attempt.error});
  }
  return out + '\n' + (attempts.size() == 0 ? "" : attempts.text() + '\n');
}

int show_dead(const DeadArguments& arguments) {
  const Session session{arguments.topology};
  each_chosen(session, arguments, arguments.limit.value_or(SIZE_MAX - 1),
              [&](const DeadLetter& letter) {
                print(arguments.json ? json_line(session, letter) : details_of(letter));
              });
  return exit_ok;
}

int summarise_dead(const DeadArguments& arguments) {
  const Session session{arguments.topology};
  inspect::DeadSummary summary;
  each_chosen(session, arguments, SIZE_MAX - 1,
              [&](const DeadLetter& letter) { summary.add(letter); });
  Table table{{"COUNT", "ROUTE", "REASON", "NEWEST", "EXAMPLE", "ERROR"}};
  for (const auto& group : summary.groups()) {
    if (arguments.json) print_line(group.to_json());
    table.add({std::to_string(group.count), group.route, name_of(group.reason),
               text::format_time(group.newest), group.example, group.error});
  }
  if (!arguments.json) print(table.size() == 0 ? "no dead letters\n" : table.text());
  return exit_ok;
}

/// The routes, and the streams with unreadable lines, that a retry or a drop is about.
struct Holders {
  std::set<std::string> routes, streams;
};

Holders holders_of(const Session& session, const DeadArguments& arguments, bool retries) {
  const DeadFilter filter = arguments.filter();
  const auto owner = arguments.owner();
  Holders holders;
  if (!filter.events.empty()) {
    std::map<std::string, std::string> route_of;
    each_chosen(session, arguments, SIZE_MAX - 1, [&](const DeadLetter& letter) {
      if (route_of.try_emplace(letter.event, letter.route).first->second != letter.route) {
        throw UsageError{letter.event + " is a dead letter of several routes; name the route"};
      }
      letter.route.empty() ? holders.streams.insert(letter.stream)
                           : holders.routes.insert(letter.route);
    });
    return holders;
  }
  if (!arguments.all && core::encode(filter) == core::encode(DeadFilter{})) {
    throw UsageError{"say which dead letters: name events, give a filter, or use --all"};
  }
  const bool is_stream = session.topology.streams.contains(owner);
  if (!owner.empty() && (!is_stream || session.topology.routes.contains(owner)))
    holders.routes.insert(owner);
  if (is_stream && !(retries && holders.routes.contains(owner))) holders.streams.insert(owner);
  if (!owner.empty()) return holders;
  for (const auto& [name, progress] : session.store->routes()) {
    const bool can = session.topology.routes.contains(name) &&
                     !(retries && session.topology.jobs.contains(name));
    if (can && progress.counters.dead > 0) holders.routes.insert(name);
  }
  for (const auto& [name, spec] : session.topology.streams) {
    if (!retries && session.store->stream(name).summary().unreadable > 0)
      holders.streams.insert(name);
  }
  return holders;
}

int settle_dead(const DeadArguments& arguments, bool retries) {
  const Session session{arguments.topology};
  const Holders holders = holders_of(session, arguments, retries);
  if (retries && !holders.streams.empty()) {
    throw UsageError{
        "an unreadable line never was an event; mend it and publish it, and then drop it"};
  }
  const char* verb = retries ? "retried" : "dropped";
  const auto tell = [&](const char* kind, const std::string& name, std::uint64_t count) {
    print_line(arguments.json
                   ? fmt::format(R"({{"{}":"{}","{}":{}}})", kind, name, verb, count)
                   : fmt::format("{}: {} {}", name, verb, text::counted(count, "dead letter")));
  };
  const DeadFilter filter = arguments.filter();
  const auto kind = retries ? driver::Request::Kind::retry_dead : driver::Request::Kind::drop_dead;
  for (const auto& route : holders.routes) {
    const auto overtaken =
        retries ? inspect::overtaken_warning(*session.store, session.topology, route, filter) : "";
    tell("route", route,
         driver::send_request(*session.store, session.topology, route, {kind, filter},
                              session.store->patience())
             .count);
    if (!overtaken.empty()) complain(overtaken);
  }
  for (const auto& stream : holders.streams)
    tell("stream", stream, driver::drop_unreadable(*session.store, stream, filter));
  if (holders.routes.empty() && holders.streams.empty() && !arguments.json)
    print_line("no dead letters");
  return exit_ok;
}

int retry_dead(const DeadArguments& arguments) { return settle_dead(arguments, true); }
int drop_dead(const DeadArguments& arguments) { return settle_dead(arguments, false); }

}  // namespace

void add_dead(Commands& commands) {
  CLI::App& dead = *commands.app().add_subcommand("dead", "See, retry and drop dead letters");
  dead.require_subcommand(1)->footer("Example:\n  spillway dead list sync.yaml");
  commands.add(dead, "list", "List dead letters",
               "spillway dead list sync.yaml download --since 2h", list_dead);
  commands.add(dead, "show", "Show dead letters with their data and attempts",
               "spillway dead show sync.yaml download blobs:17", show_dead);
  commands.add(dead, "summary", "Count dead letters by their error",
               "spillway dead summary sync.yaml", summarise_dead);
  commands.add(dead, "retry", "Run dead letters again, with a fresh budget",
               "spillway dead retry sync.yaml download --error 503", retry_dead);
  commands.add(dead, "drop", "Delete dead letters", "spillway dead drop sync.yaml download --all",
               drop_dead);
}

}  // namespace spillway::tools
