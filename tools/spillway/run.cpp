#include <fmt/format.h>

#include "common/terminal.hpp"
#include "text/units.hpp"
#include "tools/http/endpoints.hpp"
#include "tools/spillway/commands.hpp"
#include "tools/spillway/host.hpp"
#include "tools/spillway/service_manager.hpp"

namespace spillway::tools {
namespace {

struct RunArguments {
  std::string topology;
  bool until_idle = false;
  std::optional<Duration> lifetime;
  std::string node;
  std::string log_format = "text";

  void declare(CLI::App& command) {
    command.add_flag("--until-idle", until_idle,
                     "Stop once nothing is left to do, retries included");
    add_duration(command, "--max-lifetime", lifetime, "Stop after this long");
    command.add_option("--node", node, "This runtime's name, in place of the topology's");
    command.add_option("--log-format", log_format, "How to write the log on standard error")
        ->check(CLI::IsMember({"text", "json"}));
  }
};

struct Totals {
  std::uint64_t done = 0, demoted = 0, unreadable = 0, backlog = 0;
  std::vector<std::string> paused;

  explicit Totals(const Stats& stats) {
    for (const auto& [name, stream] : stats.streams) unreadable += stream.unreadable;
    for (const auto& [name, route] : stats.routes) {
      done += route.done;
      demoted += route.demoted;
      backlog += route.in_topology ? route.backlog : 0;
      if (route.state == "paused" && route.backlog > 0) paused.push_back(name);
    }
  }
};

/// One `spillway run`, from its start to its exit code.
class Run {
 public:
  explicit Run(const RunArguments& arguments)
      : arguments_{arguments}, host_{load(), options(), arguments.lifetime} {}

  int go() {
    try {
      before_ = totals_once_readable();
      runtime_.start(signals_.token());
    } catch (const StoreBusy& error) {
      if (!signals_.stopped()) throw;
      runtime_.log("stopped",
                   fmt::format("by {}, before it could start: {}", signals_.cause(), error.what()));
      return signals_.is_out_of_time() ? exit_out_of_time : exit_ok;
    }
    std::optional<http::Endpoints> endpoints;
    if (!runtime_.topology()->http.empty()) {
      endpoints.emplace(runtime_, shell_word(arguments_.topology));
      runtime_.log("listening", "on " + endpoints->url() + "; `spillway token` prints the token");
    }
    service_.tell("READY=1");
    const Idle idle = wait();
    service_.tell("STOPPING=1");
    endpoints.reset();
    runtime_.log("stopping", signals_.stopped() ? "by " + signals_.cause() : describe(idle));
    runtime_.stop();
    progress_.clear();
    return conclude(idle);
  }

 private:
  [[nodiscard]] Topology load() const {
    Topology topology = Topology::load(arguments_.topology);
    if (!arguments_.node.empty()) topology.node = arguments_.node;
    return topology;
  }

  RuntimeOptions options() {
    const auto note = [this](const Notice& notice) {
      if (notice.kind == "job_stalled" || notice.kind == "job_failed" ||
          notice.kind == "job_timeout") {
        job_went_wrong_ = true;
      }
    };
    return {.log_as_json = arguments_.log_format == "json",
            .on_notice = note,
            .load_topology = [this] { return load(); },
            .serves_http = true};
  }

  Totals totals_once_readable() {
    for (const system::Deadline deadline{std::chrono::seconds{30}, signals_.token()};;) {
      try {
        return Totals{runtime_.stats()};
      } catch (const StoreBusy&) {
        if (deadline.passed()) throw;
      }
    }
  }

  static std::string describe(const Idle& idle) {
    return idle ? "nothing is left to do" : idle.why;
  }

  Idle wait() {
    while (!signals_.stopped()) {
      if (service_.watchdog_interval() && runtime_.is_responsive()) service_.tell("WATCHDOG=1");
      const Duration interval = service_.watchdog_interval().value_or(std::chrono::hours{1});
      if (!arguments_.until_idle) {
        signals_.wait(interval);
        continue;
      }
      const Duration redraw = progress_.is_shown() ? std::chrono::milliseconds{200} : interval;
      Idle idle = runtime_.wait_idle(std::min(interval, redraw), signals_.token());
      if (idle.status != Idle::Status::timed_out) return idle;
      if (!progress_.is_shown()) continue;
      const Totals now{runtime_.stats()};
      const auto settled = now.done + now.demoted - before_.done - before_.demoted;
      progress_.show(fmt::format("{} settled, {} left", settled, now.backlog), settled,
                     static_cast<double>(settled) / static_cast<double>(settled + now.backlog + 1));
    }
    return {Idle::Status::stopped};
  }

  int conclude(const Idle& idle) {
    const Totals after{runtime_.stats()};
    const auto demoted = after.demoted - before_.demoted;
    const auto unreadable = after.unreadable - std::min(after.unreadable, before_.unreadable);
    const std::string left = idle ? "" : runtime_.work_left();
    for (const auto& name : after.paused)
      runtime_.log("paused", "route " + name + " is paused, and has a backlog");
    runtime_.log(
        "stopped",
        fmt::format("after {}: {} done, {}, {}{}{}", text::format_duration(progress_.elapsed()),
                    after.done - before_.done, text::counted(demoted, "new dead letter"),
                    text::counted(unreadable, "unreadable line"), left.empty() ? "" : "; ", left));
    if (idle.status == Idle::Status::cannot_start || idle.status == Idle::Status::damaged)
      return exit_failed;
    if (idle.status == Idle::Status::outage) return exit_out_of_time;
    if (!idle && signals_.is_out_of_time() && !left.empty()) return exit_out_of_time;
    const bool set_aside = demoted > 0 || unreadable > 0 || job_went_wrong_;
    return set_aside && (idle || signals_.is_out_of_time()) ? exit_set_aside : exit_ok;
  }

  const RunArguments& arguments_;
  std::atomic<bool> job_went_wrong_ = false;
  const ServiceManager service_;
  Host host_;
  Runtime& runtime_ = host_.runtime();
  const Signals& signals_ = host_.signals();
  Totals before_{Stats{}};
  ProgressLine progress_;
};

int run(const RunArguments& arguments) { return Run{arguments}.go(); }

}  // namespace

void add_run(Commands& commands) {
  commands.add(commands.app(), "run", "Run a topology's routes and jobs",
               "spillway run sync.yaml --until-idle --max-lifetime 1h", run);
}

}  // namespace spillway::tools
