#include <fmt/format.h>

#include "common/terminal.hpp"
#include "driver/visit.hpp"
#include "text/units.hpp"
#include "tools/spillway/commands.hpp"
#include "topology/resolve.hpp"

namespace spillway::tools {
namespace {

using core::offset_in;
using RequestKind = driver::Request::Kind;

struct RouteArguments {
  std::string topology, route, where;
  bool wait = false;
  bool json = false;

  void declare(CLI::App& command) {
    command.add_option("route", route, "The route")->required();
    if (command.get_name() == "pause") {
      command.add_flag("--wait", wait, "Return only when its running attempts have ended");
    } else if (command.get_name() == "demote") {
      command.add_option("event", where, "An event that is running or retrying, such as blobs:17")
          ->required();
    } else if (command.get_name() == "seek") {
      command
          .add_option("where", where, "oldest, newest, an offset, a time, or 2h for two hours ago")
          ->required();
      command.add_flag("--json", json, "Print JSON");
    }
  }
};

driver::Reply ask(const Session& session, const std::string& route,
                  const driver::Request& request) {
  return driver::send_request(*session.store, session.topology, route, request,
                              session.store->patience());
}

int pause_route(const RouteArguments& arguments) {
  const Session session{arguments.topology};
  ask(session, arguments.route, {RequestKind::pause});
  const core::Policy policy{session.topology, arguments.route};
  // A prefetching child may have several attempts to get through.
  system::Deadline deadline{core::worst_hold(policy).worker * policy.spec.prefetch +
                            std::chrono::seconds{10}};
  const auto is_busy = [&] {
    const auto progress = session.store->route(arguments.route).progress().value();
    const auto is_held = [&](const core::Delivery& delivery) {
      return delivery.deadline > system::wall_now() + progress.clock_lead;
    };
    if (policy.spec.pull)
      return std::any_of(progress.deliveries.begin(), progress.deliveries.end(), is_held);
    return progress.in_flight > 0 && session.store->fleet().describe_live();
  };
  while (arguments.wait && is_busy()) {
    if (deadline.pause()) continue;
    complain("route " + arguments.route + " is paused, but its attempts have not ended");
    return exit_out_of_time;
  }
  print_line("route " + arguments.route + " is paused");
  return exit_ok;
}

int resume_route(const RouteArguments& arguments) {
  ask(Session{arguments.topology}, arguments.route, {RequestKind::resume});
  print_line("route " + arguments.route + " is resumed");
  return exit_ok;
}

core::Offset target_of(store::StreamLog& log, const std::string& stream, std::string_view where) {
  const store::Bounds bounds = log.bounds();
  if (where == "oldest") return bounds.first;
  if (where == "newest") return bounds.last + 1;
  const auto offset = offset_in(stream, where);
  if (!offset && where.find_first_of("0123456789") != 0) {
    throw UsageError{
        fmt::format("'{}' is no place; write oldest, newest, an offset, a time or 2h", where)};
  }
  if (!offset) return store::first_since(log, parse_moment(std::string{where}));
  if (*offset >= bounds.first && *offset <= bounds.last + 1) return *offset;
  throw UsageError{fmt::format("stream {} has no offset {}; a route can go on from {} to {}",
                               stream, where, bounds.first, bounds.last + 1)};
}

int seek_route(const RouteArguments& arguments) {
  const Session session{arguments.topology};
  const auto& stream = topology::route_named(session.topology, arguments.route).from;
  const auto target = target_of(session.store->stream(stream), stream, arguments.where);
  const auto reply = ask(session, arguments.route, {RequestKind::seek, {}, target});
  print_line(arguments.json
                 ? fmt::format(R"({{"route":"{}","next":{},"skipped":{},"replayed":{}}})",
                               arguments.route, reply.target, reply.skipped, reply.replayed)
                 : fmt::format("route {} goes on from {}:{}: it skips {} and replays {}",
                               arguments.route, stream, reply.target,
                               text::counted(reply.skipped, "event"),
                               text::counted(reply.replayed, "event")));
  return exit_ok;
}

int hurry_route(const RouteArguments& arguments) {
  const auto reply = ask(Session{arguments.topology}, arguments.route, {RequestKind::hurry});
  print_line(fmt::format("route {}: {} due now", arguments.route,
                         text::counted(reply.count, "retrying event")));
  return exit_ok;
}

int demote_event(const RouteArguments& arguments) {
  const Session session{arguments.topology};
  const auto& stream = topology::route_named(session.topology, arguments.route).from;
  const auto offset = offset_in(stream, arguments.where);
  if (!offset)
    throw UsageError{
        fmt::format("'{0}' is no event of {1}; write {1}:17", arguments.where, stream)};
  if (ask(session, arguments.route, {RequestKind::demote, {}, *offset}).count == 0) {
    throw Error{
        fmt::format("route {} is not holding {}: it is settled, not reached yet, or claimed by a "
                    "consumer or by a runtime that is gone",
                    arguments.route, arguments.where)};
  }
  print_line(
      fmt::format("{}:{} becomes a dead letter of route {}", stream, *offset, arguments.route));
  return exit_ok;
}

int forget(const RouteArguments& arguments) {
  const Session session{arguments.topology};
  const auto progress = driver::forget_route(*session.store, arguments.route);
  print_line(fmt::format("forgot route {}: its cursor at {}:{}, {} set aside and {}",
                         arguments.route, progress.stream, progress.first_needed(),
                         text::counted(progress.counters.aside, "event"),
                         text::counted(progress.counters.dead, "dead letter")));
  return exit_ok;
}

}  // namespace

void add_route_control(Commands& commands) {
  CLI::App& app = commands.app();
  commands.add(app, "pause", "Stop a route from starting attempts",
               "spillway pause sync.yaml download --wait", pause_route);
  commands.add(app, "resume", "Let a paused route go on", "spillway resume sync.yaml download",
               resume_route);
  commands.add(app, "seek", "Move a route's cursor, to skip or to replay events",
               "spillway seek sync.yaml download 2h", seek_route);
  commands.add(app, "hurry", "Run a route's retries now, without their backoff",
               "spillway hurry sync.yaml download", hurry_route);
  commands.add(app, "demote", "Make a running or retrying event a dead letter now",
               "spillway demote sync.yaml download blobs:17", demote_event);
  commands.add(app, "forget", "Delete a route's cursor, retries and dead letters",
               "spillway forget sync.yaml old-download", forget);
}

}  // namespace spillway::tools
