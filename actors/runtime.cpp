#include "spillway/runtime.hpp"

#include <fmt/format.h>

#include "actors/internals.hpp"
#include "driver/publish.hpp"
#include "driver/retention.hpp"
#include "driver/visit.hpp"
#include "ingest/intake.hpp"
#include "inspect/collect.hpp"
#include "inspect/work_left.hpp"
#include "jobs/job_state.hpp"
#include "spillway/testing.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"
#include "worker/call.hpp"

namespace spillway {
namespace {

template <class Text>
Published publish_all(Runtime::Internals& internals, const std::string& stream,
                      std::span<const Text> events, const PublishOptions& options) {
  const auto topology = internals.topology();
  const StreamSpec& spec = topology::public_stream_named(*topology, stream);
  if (!options.id.empty() && events.size() > 1)
    throw UsageError{"an id names one event, not several"};
  thread_local text::JsonReader reader;
  ingest::Intake intake{spec, &reader};
  std::size_t size = 0;
  for (const Text& event : events) size += event.size() + options.key.size() + 8;
  // Memory that is freed after each call goes back to the system, and costs page faults each time.
  thread_local core::EventBatch kept;
  core::EventBatch large;
  core::EventBatch& batch = size <= text::mib ? kept : large;
  batch.packed.clear();

  batch.packed.reserve(size);
  for (const Text& event : events) {
    if (const auto problem = intake.add(batch, event, {options.key, options.id})) {
      throw InvalidEvent{fmt::format("event {} of {} for stream {}: {}", &event - events.data() + 1,
                                     events.size(), stream, *problem)};
    }
  }
  if (batch.empty()) return {};
  store::Append append{.packed = batch.packed};
  if (options.delay > Duration::zero())
    append.due = system::wall_now() + text::bounded(options.delay);
  const Duration patience = text::bounded(options.deadline);
  // A large batch gains nothing from company, and would have to be copied for it.
  const bool joins = size <= 16 * text::kib && !append.due && !driver::has_caps(spec);
  const auto appended = joins ? internals.appender(stream).append(
                                    {batch.packed, static_cast<std::uint32_t>(events.size())},
                                    system::steady_now() + patience)
                              : driver::publish(internals.store().stream(stream), spec, append,
                                                system::Deadline{patience});
  // A server's ring takes a round trip, and is lost while its connection is down.
  if (appended.stored > 0 && internals.store().fleet().is_shared()) {
    internals.board().ring(store::stream_topic(stream));
  }
  return {appended.stored > 0 ? appended.first : 0, appended.stored, appended.duplicates};
}

std::uint64_t request(Runtime::Internals& internals, const std::string& route,
                      driver::Request::Kind kind, const DeadFilter& filter = {}) {
  // The runtime's own store gives up on a lock sooner than a caller would want.
  const auto topology = internals.topology();
  const auto store = store::open_store(*topology);
  return driver::send_request(*store, *topology, route, {kind, filter}, store->patience()).count;
}

void require_not_started(Runtime::Internals& internals) {
  if (internals.has_started()) throw UsageError{"handlers must be registered before start"};
}

}  // namespace

Runtime::Runtime(Topology topology, RuntimeOptions options)
    : internals_{std::make_unique<Internals>(std::move(topology), std::move(options))} {}

// Handlers may use the runtime until it has stopped.
Runtime::~Runtime() { stop(); }

void Runtime::handle(const std::string& name, Handler handler) {
  require_not_started(*internals_);
  internals_->handlers[name] = std::move(handler);
}

void Runtime::handle_batch(const std::string& name, BatchHandler handler) {
  require_not_started(*internals_);
  internals_->batch_handlers[name] = std::move(handler);
}

void Runtime::start(const std::stop_token& stop) { internals_->start(stop); }

Published Runtime::publish(const std::string& stream, std::string_view event,
                           const PublishOptions& options) {
  return publish_all(*internals_, stream, std::span<const std::string_view>{&event, 1}, options);
}

Published Runtime::publish(const std::string& stream, std::span<const std::string> events,
                           const PublishOptions& options) {
  return publish_all(*internals_, stream, events, options);
}

Idle Runtime::wait_idle(std::optional<Duration> timeout, const std::stop_token& stop) {
  return internals_->wait_idle(timeout, stop);
}

StopReport Runtime::stop(std::optional<Duration> grace) { return internals_->stop(grace); }

std::optional<JobRun> Runtime::run_job(const std::string& job, const std::stop_token& stop) {
  topology::job_named(*internals_->topology(), job);
  return jobs::request_run(
      internals_->store(), job, [](const JobRun&, bool) {}, stop);
}

std::shared_ptr<const Topology> Runtime::topology() const { return internals_->topology(); }

Stats Runtime::stats() const {
  store::Store& store = internals_->store();
  const bool is_the_only_one = internals_->is_running() && !store.fleet().is_shared();
  return inspect::collect_stats(
      store, *internals_->topology(),
      is_the_only_one ? std::vector{inspect::Presence{.status = internals_->live_status()}}
                      : inspect::ask_runtimes(store));
}

std::string Runtime::work_left() const {
  return inspect::work_left(internals_->store(), *internals_->topology()).what;
}

void Runtime::log(const std::string& kind, const std::string& message) {
  internals_->log().notice({system::wall_now(), kind, {}, message});
}

std::vector<DeadLetter> Runtime::dead_letters(const std::string& route, const DeadFilter& filter,
                                              std::size_t most) const {
  std::vector<DeadLetter> letters;
  driver::each_dead_letter(internals_->store(), *internals_->topology(), route, filter,
                           [&](const DeadLetter& letter) {
                             if (letters.size() < most) letters.push_back(letter);
                             return letters.size() < most;
                           });
  return letters;
}

std::uint64_t Runtime::retry_dead(const std::string& route, const DeadFilter& filter) {
  return request(*internals_, route, driver::Request::Kind::retry_dead, filter);
}

std::uint64_t Runtime::drop_dead(const std::string& route, const DeadFilter& filter) {
  const auto current = topology();
  const bool is_stream = current->streams.contains(route);
  const auto lines = is_stream ? driver::drop_unreadable(internals_->store(), route, filter) : 0;
  if (is_stream && !current->routes.contains(route)) return lines;
  return lines + request(*internals_, route, driver::Request::Kind::drop_dead, filter);
}

void Runtime::pause(const std::string& route) {
  request(*internals_, route, driver::Request::Kind::pause);
}

void Runtime::resume(const std::string& route) {
  request(*internals_, route, driver::Request::Kind::resume);
}

void Runtime::reload(Topology topology) {
  internals_->reload([&] { return std::move(topology); });
}

void Runtime::reload() { internals_->reload({}); }

bool Runtime::is_responsive(Duration within) const { return internals_->is_responsive(within); }

namespace testing {

Outcome call(const Handler& handler, const Event& event, std::stop_token stop) {
  Outcome outcome;
  const auto thrown = worker::error_of([&] { outcome = handler(event, std::move(stop)); });
  return thrown ? Outcome::failed(*thrown) : outcome;
}

Outcome call(const Handler& handler, std::string data) {
  return call(handler, Event{.stream = "test", .offset = 1, .data = std::move(data)});
}

bool crash_actor(Runtime& runtime, const std::string& path) {
  const auto probe = runtime.internals().board().find(path);
  if (probe) actors::send(probe->actor.get(), actors::Crash{});
  return probe != nullptr;
}

}  // namespace testing
}  // namespace spillway
