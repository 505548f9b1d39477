#include "inspect/diagnose.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/ledger.hpp"
#include "inspect/health.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::inspect {
namespace {

using text::counted;
using text::format_duration;

constexpr std::size_t most_named = 5;

/// Looks at one route, cause by cause.
class Diagnosis {
 public:
  Diagnosis(store::Store& store, const Topology& topology, const Stats& stats,
            const std::string& name, const std::string& file)
      : topology_{topology}, stats_{stats}, name_{name}, file_{file}, state_{store.route(name)} {}

  std::vector<Hindrance> run() && {
    look_at_runtime();
    look_at_actors();
    look_at_outage();
    look_at_limits();
    look_at_attempts();
    look_at_retries();
    look_at_consumers();
    if (found_.empty()) look_at_pace();
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::string command(const char* verb, const std::string& rest = {}) const {
    return fmt::format("spillway {} {} {}{}{}", verb, file_, name_, rest.empty() ? "" : " ", rest);
  }

  [[nodiscard]] std::string in(Time time) const {
    return time <= stats_.time ? "now" : "in " + format_duration(time - stats_.time);
  }

  /// From the route's clock to the wall's.
  [[nodiscard]] Time wall(Time time) const { return time - progress_.clock_lead; }

  [[nodiscard]] static std::string named(const std::string& event, const std::string& key) {
    return key.empty() ? "event " + event
                       : fmt::format("event {} (key '{}')", event, text::excerpt(key));
  }

  void look_at_runtime() {
    if (!stats_.running && !policy_.spec.pull) {
      found_.push_back(
          {"stopped", "the runtime is not running", {}, {}, {}, "spillway run " + file_});
    } else if (stats_.running && !stats_.responsive) {
      found_.push_back({"frozen",
                        fmt::format("the runtime, pid {}, does not answer", stats_.pid),
                        {},
                        {},
                        {},
                        fmt::format("kill -CONT {}, or else restart it", stats_.pid)});
    }
    for (const auto& [node, about] : stats_.nodes) {
      if (about.state != "silent" || !about.holds.contains(name_)) continue;
      found_.push_back({"node",
                        fmt::format("node {} is silent, and holds {}", node,
                                    counted(about.holds.at(name_), "event")),
                        {},
                        {},
                        "when its lease of " + format_duration(topology_.lease) + " runs out",
                        "start it again: spillway run " + file_ + " --node NAME"});
    }
    if (progress_.paused)
      found_.push_back(
          {"paused", "it is paused", last_notice("paused"), {}, {}, command("resume")});
    if (const auto at = stats_.streams.find(route_.stream);
        at != stats_.streams.end() && !at->second.error.empty()) {
      found_.push_back({"stream",
                        "its stream cannot be read",
                        {},
                        at->second.error,
                        {},
                        "restore the file from a backup"});
    } else if (!route_.activity.waits_for_store.empty()) {
      found_.push_back(
          {"store", "it waits for the store, which is locked, failing or damaged",
           route_.activity.waiting_since, route_.activity.waits_for_store,
           "as soon as the store answers",
           "end the process that holds the lock (see lslocks), make room on the disk, or restore "
           "or skip what is damaged"});
    }
  }

  [[nodiscard]] std::optional<Time> last_notice(const std::string& kind) const {
    std::optional<Time> time;
    for (const Notice& notice : stats_.notices) {
      if (notice.kind == kind && notice.route == name_) time = notice.time;
    }
    return time;
  }

  void look_at_actors() {
    for (const ActorStats& actor : stats_.actors) {
      if (actor.route != name_ || actor.state != "restarting") continue;
      found_.push_back({"crashing",
                        fmt::format("{} {} has crashed {} in a row", actor.kind, actor.path,
                                    counted(actor.crashes_in_a_row, "time")),
                        actor.crashing_since, actor.last_error,
                        "it is restarted " + in(actor.restart_at.value_or(stats_.time)) +
                            ", and again until it works",
                        "mend the cause, and then: spillway reload " + file_});
      return;
    }
  }

  void look_at_outage() {
    if (!progress_.outage || route_.backlog == 0) return;
    const auto oldest = retrying_rows();
    found_.push_back(
        {"outage",
         fmt::format("an outage: every attempt fails, so {} wait and spend nothing",
                     counted(route_.retrying, "event")),
         wall(progress_.outage->since),
         oldest.empty() ? "" : oldest[0].history.value().attempts.back().error,
         "at the first success; the next probe is " + in(wall(progress_.outage->next_probe)),
         "once the downstream is back: " + command("hurry")});
  }

  void look_at_limits() {
    if (const auto until = route_.activity.throttled_until) {
      found_.push_back({"throttled",
                        "a worker said that it is throttled",
                        last_notice("throttled"),
                        {},
                        in(*until),
                        command("hurry")});
    }
    const auto at = topology_.limits.find(route_.activity.waits_for_limit);
    if (at == topology_.limits.end()) return;
    const auto& [limit, spec] = *at;
    std::vector<std::string> terms;
    if (spec.count && spec.per)
      terms.push_back(fmt::format("{} per {}", *spec.count, format_duration(*spec.per)));
    if (spec.concurrency) terms.push_back(fmt::format("{} at once", *spec.concurrency));
    const bool is_simple_rate = spec.count && spec.per && spec.cost.empty() && !spec.per_key;
    const auto needs =
        Duration{std::llround(static_cast<double>(spec.per.value_or(Duration{}).count()) *
                              static_cast<double>(route_.backlog) / spec.count.value_or(1))};
    found_.push_back(
        {"limit",
         fmt::format("limit {} ({}{}) is used up; {} share it", limit, fmt::join(terms, ", "),
                     spec.per_key ? ", for each key" : "",
                     fmt::join(stats_.limits.at(limit).routes, ", ")),
         stats_.time - lag_of(route_),
         {},
         is_simple_rate ? "the backlog needs at least " + format_duration(needs)
                        : "as attempts end and time passes",
         fmt::format("raise limits.{} or this route's priority, and then: spillway reload {}",
                     limit, file_)});
  }

  void look_at_attempts() {
    std::vector<const ActorStats*> busy;
    for (const ActorStats& actor : stats_.actors) {
      const bool is_long =
          actor.since && stats_.time - *actor.since > std::chrono::milliseconds{500};
      if (actor.route == name_ && is_long) busy.push_back(&actor);
    }
    std::sort(busy.begin(), busy.end(), [](auto* a, auto* b) { return a->since < b->since; });
    for (const ActorStats* worker : std::span{busy}.first(std::min(busy.size(), most_named))) {
      found_.push_back(
          {"attempt",
           fmt::format("{} is still running{}, and holds {}", named(worker->event, worker->key),
                       worker->pid == 0 ? "" : fmt::format(" in pid {}", worker->pid),
                       holds(worker->key,
                             fmt::format("one of its {}", counted(policy_.workers, "worker")))),
           worker->since,
           {},
           "it times out " + in(worker->since.value() + policy_.timeout),
           command("demote", worker->event)});
    }
  }

  [[nodiscard]] std::string holds(const std::string& key, const std::string& otherwise) const {
    if (policy_.order == Order::strict) return "the whole route, which is strict";
    return policy_.order == Order::key && !key.empty() ? "the later events of its key" : otherwise;
  }

  /// The oldest few. A key's retrying event is behind its gate, however many are parked before it.
  std::vector<core::Row> retrying_rows() {
    std::vector<core::Row> rows;
    for (const auto tempo : core::tempos) {
      for (const auto& [lane, gate] : state_.gates_by_due(tempo, most_named)) {
        for (auto& row : state_.lane_rows(lane, 0, 1)) rows.push_back(std::move(row));
      }
      for (const auto& due : state_.rows_by_due(tempo, most_named)) {
        if (auto row = state_.row(due.position)) rows.push_back(std::move(*row));
      }
    }
    std::erase_if(
        rows, [](const core::Row& row) { return !row.history || row.history->attempts.empty(); });
    std::sort(rows.begin(), rows.end(), [](auto& a, auto& b) { return a.position < b.position; });
    rows.resize(std::min(rows.size(), most_named));
    return rows;
  }

  void look_at_retries() {
    if (progress_.outage || route_.retrying == 0) return;
    for (const core::Row& row : retrying_rows()) {
      const core::History& history = row.history.value();
      const auto event = core::event_id(route_.stream, row.position);
      const Time first = wall(history.first_attempt.value_or(progress_.committed));
      found_.push_back(
          {"retry",
           fmt::format("{} has used {} of {}, and holds {}; {} retrying in all",
                       named(event, row.key), history.spent,
                       counted(policy_.spec.retry.max_attempts, "attempt"),
                       holds(row.key, "nothing else"), route_.retrying),
           first, history.attempts.back().error,
           fmt::format(
               "its next attempt is {}; it is demoted at its last, or at a failure {} or later",
               in(wall(row.due)), in(first + policy_.max_age)),
           command("hurry") + ", or to give up on it: " + command("demote", event)});
    }
  }

  void look_at_consumers() {
    if (!policy_.spec.pull || route_.backlog == 0) return;
    for (const core::Delivery& delivery : progress_.deliveries) {
      if (found_.size() >= most_named) return;
      found_.push_back({"delivery",
                        fmt::format("delivery {} has not been acknowledged", delivery.id),
                        wall(delivery.first_handed),
                        {},
                        "it can be handed out again " + in(wall(delivery.deadline)),
                        command("ack", std::to_string(delivery.id))});
    }
    if (!progress_.deliveries.empty()) return;
    found_.push_back({"no_consumer",
                      "no consumer is taking its " + counted(route_.backlog, "event"),
                      stats_.time - lag_of(route_),
                      {},
                      {},
                      command("next")});
  }

  void look_at_pace() {
    if (route_.backlog == 0) return found_.push_back({"idle", "nothing: it has no backlog"});
    const double rate = route_.activity.rate;
    found_.push_back({"busy",
                      fmt::format("nothing but its workers' speed: {} left, at {:.1f} a second",
                                  counted(route_.backlog, "event"), rate),
                      stats_.time - lag_of(route_),
                      {},
                      rate > 0
                          ? "in about " + format_duration(Duration{std::llround(
                                              static_cast<double>(route_.backlog) / rate * 1e6)})
                          : "",
                      "raise its concurrency, and then: spillway reload " + file_});
  }

  const Topology& topology_;
  const Stats& stats_;
  const std::string& name_;
  const std::string& file_;
  store::RouteStore& state_;
  const core::Policy policy_{topology_, name_};
  const RouteStats& route_ = stats_.routes.at(name_);
  const core::Progress progress_ = state_.progress().value_or(core::Progress{});
  std::vector<Hindrance> found_;
};

}  // namespace

std::vector<Hindrance> diagnose(store::Store& store, const Topology& topology, const Stats& stats,
                                const std::string& route, const std::string& file) {
  if (stats.routes.contains(route) && !topology.routes.contains(route)) {
    return {{"leftover",
             "the topology no longer names it",
             {},
             {},
             {},
             fmt::format("spillway forget {} {}", file, route)}};
  }
  topology::route_named(topology, route);
  return Diagnosis{store, topology, stats, route, file}.run();
}

}  // namespace spillway::inspect
