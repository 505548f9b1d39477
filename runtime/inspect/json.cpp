#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "inspect/dead_summary.hpp"
#include "inspect/diagnose.hpp"
#include "inspect/health.hpp"
#include "spillway/stats.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway {
namespace inspect {
namespace {

namespace json = boost::json;

json::value as_json(const std::string& text) {
  return text.empty() ? json::value{} : json::value(json::string{text::valid_utf8(text)});
}

json::value as_json(Time time) { return json::string{text::format_time(time)}; }

json::value as_json(const StreamStats& s);
json::value as_json(const RouteStats& r);
json::value as_json(const JobRun& r);
json::value as_json(const JobStats& j);
json::value as_json(const LimitStats& l);
json::value as_json(const ActorStats& a);
json::value as_json(const NodeStats& n);
json::value as_json(const Notice& n);
json::value as_json(const Hindrance& h);
json::value as_json(std::uint64_t count) { return count; }

template <class Value>
json::value as_json(const std::optional<Value>& value) {
  return value ? as_json(*value) : json::value{};
}

template <class Value>
json::value as_json(const std::vector<Value>& values) {
  json::array array;
  for (const Value& value : values) array.push_back(as_json(value));
  return array;
}

template <class Value>
json::value as_json(const std::map<std::string, Value>& values) {
  json::object object;
  for (const auto& [name, value] : values) object[name] = as_json(value);
  return object;
}

json::value as_json(const StreamStats& s) {
  return json::object{{"first", s.first},     {"last", s.last},
                      {"bytes", s.bytes},     {"unreadable", s.unreadable},
                      {"delayed", s.delayed}, {"error", as_json(s.error)}};
}

json::value as_json(const RouteStats& r) {
  const RouteActivity& a = r.activity;
  return json::object{{"state", r.state},
                      {"stream", r.stream},
                      {"to", as_json(r.to)},
                      {"dead_to", as_json(r.dead_to)},
                      {"in_topology", r.in_topology},
                      {"backlog", r.backlog},
                      {"in_flight", r.in_flight},
                      {"retrying", r.retrying},
                      {"done", r.done},
                      {"filtered", r.filtered},
                      {"dead", r.dead},
                      {"dropped", r.dropped},
                      {"skipped", r.skipped},
                      {"replayed", r.replayed},
                      {"demoted", r.demoted},
                      {"failures", r.failures},
                      {"timeouts", r.timeouts},
                      {"orphaned", r.orphaned},
                      {"interrupted", r.interrupted},
                      {"snoozed", r.snoozed},
                      {"throttled", r.throttled},
                      {"lag_seconds", r.lag_seconds},
                      {"rate", a.rate},
                      {"latency_seconds", json::object{{"p50", text::seconds_of(a.latency_p50)},
                                                       {"p90", text::seconds_of(a.latency_p90)},
                                                       {"p99", text::seconds_of(a.latency_p99)}}},
                      {"waits_for_limit", as_json(a.waits_for_limit)},
                      {"waits_for_store", as_json(a.waits_for_store)}};
}

json::value as_json(const JobRun& r) {
  return json::object{{"number", r.number},
                      {"outcome", as_json(r.outcome)},
                      {"error", as_json(r.error)},
                      {"started", as_json(r.started)},
                      {"deadline", as_json(r.deadline)},
                      {"ended", as_json(r.ended)},
                      {"pages", r.pages},
                      {"items", r.items},
                      {"done", r.done},
                      {"dead", r.dead}};
}

json::value as_json(const JobStats& j) {
  return json::object{{"state", j.state},
                      {"runs", j.runs},
                      {"skipped_runs", j.skipped_runs},
                      {"next_run", as_json(j.next_run)},
                      {"current_run", as_json(j.current_run)},
                      {"last_run", j.history.empty() ? json::value{} : as_json(j.history.back())},
                      {"history", as_json(j.history)}};
}

json::value as_json(const LimitStats& l) {
  return json::object{
      {"running", l.running}, {"routes", as_json(l.routes)}, {"waiting", as_json(l.waiting)}};
}

json::value as_json(const ActorStats& a) {
  return json::object{{"path", a.path},
                      {"node", as_json(a.node)},
                      {"kind", a.kind},
                      {"state", a.state},
                      {"route", as_json(a.route)},
                      {"restarts", a.restarts},
                      {"crashes_in_a_row", a.crashes_in_a_row},
                      {"restart_at", as_json(a.restart_at)},
                      {"messages", a.messages},
                      {"mailbox", a.mailbox},
                      {"pid", a.pid == 0 ? json::value{} : json::value(a.pid)},
                      {"last_error", as_json(a.last_error)},
                      {"waits_for_store", as_json(a.waits_for_store)},
                      {"event", as_json(a.event)},
                      {"key", as_json(a.key)},
                      {"since", as_json(a.since)}};
}

json::value as_json(const NodeStats& n) {
  return json::object{{"state", n.state},
                      {"pid", n.pid == 0 ? json::value{} : json::value(n.pid)},
                      {"leads", as_json(n.leads)},
                      {"holds", as_json(n.holds)}};
}

json::value as_json(const Notice& n) {
  return json::object{{"time", as_json(n.time)},
                      {"kind", n.kind},
                      {"route", as_json(n.route)},
                      {"message", as_json(n.message)}};
}

json::value as_json(const Hindrance& h) {
  return json::object{{"kind", as_json(h.kind)},     {"what", as_json(h.what)},
                      {"since", as_json(h.since)},   {"last_error", as_json(h.last_error)},
                      {"clears", as_json(h.clears)}, {"command", as_json(h.command)}};
}

}  // namespace

std::string to_json(const std::vector<Hindrance>& hindrances) {
  return json::serialize(as_json(hindrances));
}

std::string health_json(const std::vector<std::string>& problems) {
  return json::serialize(json::object{{"ok", problems.empty()}, {"problems", as_json(problems)}});
}

std::string DeadSummary::Group::to_json() const {
  return json::serialize(json::object{{"count", count},
                                      {"reason", name_of(reason)},
                                      {"newest", as_json(newest)},
                                      {"example", example},
                                      {"route", as_json(route)},
                                      {"error", text::valid_utf8(error)}});
}

}  // namespace inspect

std::string to_json(const JobRun& run) { return boost::json::serialize(inspect::as_json(run)); }

std::string Stats::to_json() const {
  using inspect::as_json;
  return boost::json::serialize(
      boost::json::object{{"running", running},
                          {"responsive", responsive},
                          {"node", as_json(node)},
                          {"pid", pid == 0 ? boost::json::value{} : boost::json::value(pid)},
                          {"time", as_json(time)},
                          {"streams", as_json(streams)},
                          {"routes", as_json(routes)},
                          {"jobs", as_json(jobs)},
                          {"limits", as_json(limits)},
                          {"nodes", as_json(nodes)},
                          {"actors", as_json(actors)},
                          {"notices", as_json(notices)}});
}

}  // namespace spillway
