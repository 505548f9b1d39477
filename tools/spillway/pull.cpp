#include "driver/pull.hpp"

#include <fmt/format.h>

#include "common/signals.hpp"
#include "common/terminal.hpp"
#include "driver/publish.hpp"
#include "driver/relay.hpp"
#include "driver/retention.hpp"
#include "ingest/follower.hpp"
#include "system/log.hpp"
#include "text/units.hpp"
#include "tools/spillway/commands.hpp"
#include "topology/resolve.hpp"
#include "worker/line_protocol.hpp"

namespace spillway::tools {
namespace {

using namespace std::chrono_literals;

struct NextArguments {
  std::string topology, route;
  bool follow = false;
  std::optional<Duration> lifetime;

  void declare(CLI::App& command) {
    command.add_option("route", route, "A route with pull: true")->required();
    command.add_flag("--follow", follow, "Keep handing out deliveries, and wait for more");
    add_duration(command, "--max-lifetime", lifetime, "End after this long");
  }
};

/// One `spillway next`. With no runtime, it also does the runtime's chores for its stream.
class Consumer {
 public:
  explicit Consumer(const NextArguments& arguments) : arguments_{arguments} {}

  int go() {
    if (arguments_.follow) listen();
    const system::Deadline gives_up{10s};
    while (!signals_.stopped()) {
      const bool has_more_input = do_chores();
      try {
        if (hand_out()) {
          if (!arguments_.follow) return end("delivered", "handed out one delivery");
        } else if (!has_more_input) {
          if (!arguments_.follow) return end("empty", why_none_);
          signals_.wait(std::clamp<Duration>(next_change_, 1ms, 1s));
        }
      } catch (const store::NewerFormat&) {
        throw;
      } catch (const StoreBusy& error) {
        if (!arguments_.follow && gives_up.passed()) throw;
        signals_.wait(tell_of(error));
      } catch (const StoreError& error) {
        if (!arguments_.follow) throw;
        signals_.wait(tell_of(error));
      }
    }
    return end(
        signals_.is_out_of_time() ? "max_lifetime" : "signal",
        "ended by " + signals_.cause() + (trouble_.empty() ? "" : "; last trouble: " + trouble_));
  }

 private:
  static int end(const std::string& reason, const std::string& message) {
    print_end(reason, message);
    return exit_ok;
  }

  void listen() {
    bells_ = store_.listen([this](const std::string& topic) {
      if (topic == store::stream_topic(stream_) || topic == store::delay_topic(stream_) ||
          topic == store::route_topic(arguments_.route)) {
        signals_.wakeup().signal();
      }
    });
    if (spec_.follow.empty()) return;
    watch_ = ingest::watch_followed(session_.topology.folder / spec_.follow,
                                    [this] { signals_.wakeup().signal(); });
  }

  /// Returns whether the followed file may have more. A chore that fails holds up no delivery.
  bool do_chores() {
    next_change_ = 1s;
    try {
      // Of many nodes, none may have the followed file.
      const bool has_runtime = store_.fleet().describe_live().has_value();
      if (has_runtime && (spec_.follow.empty() || !store_.fleet().is_shared())) return false;
      store::StreamLog& log = store_.stream(stream_);
      next_change_ = driver::release_all_due(log, spec_).value_or(1s);
      if (!spec_.follow.empty() && !follower_) {
        follower_.emplace(store_, session_.topology, stream_,
                          [this](const auto& kind, const auto& message) {
                            const Notice notice{system::wall_now(), kind, {}, message};
                            tell(notice);
                            store_.add_notices({&notice, 1});
                          });
      }
      // Enough for a full batch, and not so much that a huge file keeps the first delivery waiting.
      bool has_more = follower_.has_value();
      for (const system::Deadline enough{200ms, signals_.token()}; has_more && !enough.passed();) {
        has_more = follower_->step();
      }
      if (follower_) follower_->flush();
      driver::enforce_caps_fully(log, spec_);
      if (next_trim_.passed() &&
          !driver::trim_settled(store_, session_.topology, stream_, system::wall_now())) {
        next_trim_ = system::Deadline{std::min<Duration>(spec_.retention.keep / 4 + 1s, 1min)};
      }
      return has_more;
    } catch (const StoreError& error) {
      tell_of(error);
    } catch (const Error& error) {
      tell_once("stream_error", error.what());
    }
    return false;
  }

  bool hand_out() {
    std::string line;
    {
      // Nothing is printed while the route is owned, since a full pipe would then stop `ack`.
      driver::Pull pull{store_, session_.topology, arguments_.route,
                        [&](const Notice& notice) { notices_.push_back(notice); }};
      if (const auto handout = pull.next()) {
        line = fmt::format(R"({{"delivery":{},"attempt":{},)", handout->delivery, handout->attempt);
        worker::append_event_list(line, policy_, handout->events.tasks);
      }
      next_change_ = std::min(next_change_, pull.next_change().value_or(1s));
      why_none_ = pull.progress().paused
                      ? "the route is paused"
                      : fmt::format("nothing to hand out now; not acknowledged yet: {}",
                                    pull.progress().deliveries.size());
    }
    for (const Notice& notice : std::exchange(notices_, {})) tell(notice);
    if (!line.empty()) {
      print_line(line + '}');
      store_.ring(store::handout_topic(arguments_.route));
    }
    try {
      if (!policy_.spec.dead_to.empty()) driver::relay_all(store_, arguments_.route);
    } catch (const StoreBusy& error) {
      tell_of(error);
    }
    return !line.empty();
  }

  static void tell(const Notice& notice) { print_line(system::notice_json(notice, "notice")); }

  /// Returns how long to wait before the next try.
  Duration tell_of(const StoreError& error) {
    const store::Setback setback = store::setback_of(error);
    tell_once(setback.notice_kind, error.what());
    return setback.wait;
  }

  void tell_once(const std::string& kind, const std::string& message) {
    if (std::exchange(trouble_, message) != message)
      tell({system::wall_now(), kind, arguments_.route, message});
  }

  const NextArguments& arguments_;
  Signals signals_{{.lifetime = arguments_.lifetime}};
  Session session_{arguments_.topology, {250ms, signals_.token()}};
  store::Store& store_ = *session_.store;
  const std::string stream_ = topology::route_named(session_.topology, arguments_.route).from;
  const core::Policy policy_{session_.topology, arguments_.route};
  const StreamSpec& spec_ = policy_.stream;
  std::optional<ingest::Follower> follower_;
  store::Hold bells_;
  std::unique_ptr<system::FolderWatch> watch_;
  system::Deadline next_trim_{0s};
  Duration next_change_{};
  std::vector<Notice> notices_;
  std::string why_none_;
  std::string trouble_;
};

int next(const NextArguments& arguments) { return Consumer{arguments}.go(); }

struct AckArguments {
  std::string topology, route, delivery;
  bool fail = false;
  std::string error = "the consumer reported a failure";
  std::optional<Duration> extend;

  void declare(CLI::App& command) {
    command.add_option("route", route, "A route with pull: true")->required();
    command.add_option("delivery", delivery, "The id that `next` printed")->required();
    auto* failing = command.add_flag("--fail", fail, "Its events have failed");
    command.add_option("--error", error, "Why they failed")->needs(failing);
    add_duration(command, "--extend", extend,
                 "Do not settle it, but keep it for this long from now")
        ->excludes(failing);
  }
};

int acknowledge(const AckArguments& arguments) {
  const Session session{arguments.topology};
  const std::string_view given = arguments.delivery;
  const auto id = text::parse_number<std::uint64_t>(given).value_or(0);
  std::vector<Notice> notices;
  const auto answer = [&] {
    driver::Pull pull{*session.store, session.topology, arguments.route,
                      [&](const Notice& notice) { notices.push_back(notice); }};
    if (arguments.extend) return pull.extend(id, *arguments.extend);
    return pull.acknowledge(id, arguments.fail ? std::optional{arguments.error} : std::nullopt);
  }();
  session.store->ring(store::route_topic(arguments.route));
  for (const Notice& notice : notices) complain(notice.message);

  if (answer == driver::Pull::Answer::unknown) {
    throw Error{fmt::format("unknown delivery: route {} has never handed out '{}'", arguments.route,
                            given)};
  }
  if (answer == driver::Pull::Answer::closed) {
    const auto closed =
        fmt::format("delivery {} is already settled, split or demoted; nothing changed", id);
    if (arguments.extend) throw Error{closed};
    print_line(closed);
  } else if (arguments.extend) {
    print_line(fmt::format("delivery {} is held for {} more", id,
                           text::format_duration(*arguments.extend)));
  } else {
    print_line(fmt::format("delivery {} {}", id, arguments.fail ? "has failed" : "is done"));
  }
  try {
    if (arguments.fail) driver::relay_all(*session.store, arguments.route);
  } catch (const StoreBusy& error) {
    complain(std::string{"dead_to will hear of it later: "} + error.what());
  }
  return exit_ok;
}

}  // namespace

void print_end(const std::string& reason, const std::string& message) {
  std::string line = system::notice_json({system::wall_now(), "end", {}, message}, "notice");
  print_line(line.insert(line.size() - 1, fmt::format(R"(,"reason":"{}")", reason)));
}

void add_pull(Commands& commands) {
  commands.add(commands.app(), "next", "Take a delivery from a pull route",
               "spillway next inbox.yaml review --follow --max-lifetime 5m", next);
  commands.add(commands.app(), "ack", "Settle a delivery of a pull route",
               "spillway ack inbox.yaml review 41", acknowledge);
}

}  // namespace spillway::tools
