#include "spillway/runtime.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "spillway/testing.hpp"
#include "support/support.hpp"
#include "system/lock_file.hpp"

namespace spillway::tests {
namespace {

/// A runtime in a folder of its own, which records its notices and what its handler `h` got done.
class Embedded {
 public:
  explicit Embedded(const std::string& yaml, const Handler& handler = {})
      : runtime{Topology::parse(yaml, folder.path()),
                {.log = [](std::string_view) {},
                 .on_notice =
                     [this](const Notice& notice) {
                       const std::lock_guard lock{mutex_};
                       notices_.push_back(notice.kind + ' ' + notice.message);
                     }}} {
    runtime.handle("h", [this, handler](const Event& event, const std::stop_token& stop) {
      Outcome outcome = handler ? handler(event, stop) : Outcome::done();
      const std::lock_guard lock{mutex_};
      if (outcome.status == Outcome::Status::done) done_.push_back(event.data);
      return outcome;
    });
  }

  void publish(const std::vector<std::string>& events) { runtime.publish("s", events); }
  RouteStats route(const std::string& name = "r") const { return runtime.stats().routes.at(name); }

  std::vector<std::string> done() {
    const std::lock_guard lock{mutex_};
    return done_;
  }

  std::ptrdiff_t count_notices(const std::string& text) {
    const std::lock_guard lock{mutex_};
    return std::count_if(notices_.begin(), notices_.end(),
                         [&](auto& notice) { return notice.find(text) != std::string::npos; });
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> notices_, done_;

 public:
  TemporaryFolder folder;
  Runtime runtime;
};

std::vector<std::string> numbers(int from, int to) {
  std::vector<std::string> events;
  for (int n = from; n < to; ++n) events.push_back(std::to_string(n));
  return events;
}

TEST(Runtime, RunsATopologyBuiltInCode) {
  const TemporaryFolder folder;
  Topology topology{.folder = folder.path()};
  topology.streams["orders"].key = "/customer";
  topology.routes["charge"] = {.from = "orders", .handler = "charge"};
  Event seen;
  Runtime runtime{topology};
  EXPECT_THAT(error_of([&] { runtime.start(); }), HasSubstr("handler 'charge'"));
  runtime.handle("charge", [&](const Event& event, const std::stop_token&) {
    seen = event;
    return Outcome::done();
  });
  runtime.start();
  EXPECT_EQ(runtime.publish("orders", "{\n  \"customer\": 7\n}", {.id = "a", .delay = 50ms}).stored,
            1U);
  EXPECT_EQ(runtime.publish("orders", "{}", {.id = "a"}).duplicates, 1U);
  EXPECT_THROW(runtime.publish("orders", std::vector<std::string>{"1", "{"}), InvalidEvent);
  EXPECT_THROW(runtime.publish("absent", "1"), UsageError);
  ASSERT_TRUE(runtime.wait_idle(30s));
  EXPECT_EQ(std::tuple(seen.id(), seen.key, seen.data),
            std::tuple("orders:1", "7", R"({"customer":7})"));
  EXPECT_EQ(runtime.stats().streams.at("orders").last, 1U);

  topology.routes["charge"].concurrency = 0;
  EXPECT_THROW(Runtime{topology}, TopologyError);
}

TEST(Runtime, PublishGivesUpOnALockAtItsDeadline) {
  Embedded app{one_route("handler: h")};
  app.publish({"a"});
  const system::LockFile lock{app.folder.path() / "spillway.data/streams/s.lock"};
  ASSERT_TRUE(lock.try_lock());
  EXPECT_THROW(app.runtime.publish("s", "b", {.deadline = 50ms}), StoreBusy);
  EXPECT_EQ(app.route().backlog, 1U);
}

TEST(Runtime, KeepsEachKeysOrderThroughFailures) {
  std::array<std::atomic<int>, 50> next{};
  std::atomic<int> out_of_order = 0;
  Embedded app{one_route("handler: h, outage_after: off, retry: {backoff: 1ms}", "{key: /0}"),
               [&](const Event& event, const std::stop_token&) {
                 if (event.offset % 97 == 0 && event.attempt == 1) return Outcome::failed("once");
                 const int sequence = std::stoi(event.data.substr(event.data.find(',') + 1));
                 out_of_order += next.at(std::stoi(event.key))++ == sequence ? 0 : 1;
                 return Outcome::done();
               }};
  std::vector<std::string> events(100'000);
  for (int n = 0; n < 100'000; ++n)
    events[n] = '[' + std::to_string(n % 50) + ',' + std::to_string(n / 50) + ']';
  app.publish(events);
  app.runtime.start();
  ASSERT_TRUE(app.runtime.wait_idle(100s));
  EXPECT_EQ(out_of_order, 0);
  EXPECT_EQ(app.done().size(), events.size());
}

TEST(Runtime, AThrowingHandlerAndAStuckOneHarmNoOtherEvent) {
  // The stuck thread outlives the runtime, so what it uses must too.
  const auto release = std::make_shared<std::latch>(1);
  const auto starts = std::make_shared<std::atomic<int>>(0);
  const TemporaryFolder folder;
  const auto yaml =
      one_route("handler: h, concurrency: 1, timeout: 200ms, retry: {backoff: 1ms, max_age: 1s}");
  Runtime runtime{Topology::parse(yaml, folder.path()), {.log = [](std::string_view) {}}};
  runtime.handle("h", [release, starts](const Event& event, const std::stop_token&) {
    if (event.data == "throws") throw std::runtime_error{"boom"};
    if (event.data == "stuck" && ++*starts > 0) release->wait();
    return Outcome::done();
  });
  runtime.publish("s", numbers(0, 500));
  runtime.publish("s", std::vector<std::string>{"throws", "stuck"});
  runtime.publish("s", numbers(0, 500));
  runtime.start();
  ASSERT_TRUE(runtime.wait_idle(30s));
  const auto dead = runtime.dead_letters("r");
  ASSERT_EQ(dead.size(), 2U);
  EXPECT_EQ(dead[0].error, "threw: boom");
  EXPECT_EQ(std::pair(dead[1].reason, dead[1].attempts[0].outcome),
            std::pair(Reason::age, Ending::timeout));
  EXPECT_EQ(*starts, 1);
  EXPECT_EQ(runtime.stats().routes.at("r").done, 1000U);
  const auto report = runtime.stop(10ms);
  ASSERT_EQ(report.stuck.size(), 1U);
  EXPECT_EQ(report.stuck[0].event, "s:502");
  release->count_down();
}

TEST(Runtime, NoEventOfAStuckBatchRunsBesideItAndAStuckStopCallbackHarmsNothing) {
  Embedded app{one_route("handler: b, batch: 4, timeout: 100ms, retry: {backoff: 1ms}")};
  std::mutex held;
  std::latch release{1};
  std::atomic<int> calls = 0;
  app.runtime.handle_batch("b", [&](std::span<const Event>, const std::stop_token& stop) {
    if (++calls > 1) return std::vector{Outcome::done()};
    const std::stop_callback blocks{stop, [&] { const std::lock_guard lock{held}; }};
    const std::lock_guard lock{held};
    release.wait();
    return std::vector{Outcome::done()};
  });
  app.publish(numbers(0, 4));
  app.runtime.start();
  EXPECT_TRUE(eventually([&] { return app.route().snoozed >= 8; }));
  EXPECT_EQ(calls, 1);
  release.count_down();
  ASSERT_TRUE(app.runtime.wait_idle(30s));
  EXPECT_EQ(app.route().done, 4U);
}

TEST(Runtime, StopAsksHandlersToReturnAtItsDeadlineAndChargesNothing) {
  std::atomic<bool> started = false;
  Embedded app{one_route("handler: h, retry: {max_attempts: 1}"),
               [&](const Event&, const std::stop_token& stop) {
                 started = true;
                 eventually([&] { return stop.stop_requested(); });
                 return Outcome::failed("cancelled");
               }};
  app.publish({"a"});
  app.runtime.start();
  ASSERT_TRUE(eventually([&] { return started.load(); }));
  EXPECT_EQ(app.runtime.wait_idle(10ms).status, Idle::Status::timed_out);
  EXPECT_THAT(app.runtime.stop(20ms).stuck, IsEmpty());
  EXPECT_EQ(std::tuple(app.route().backlog, app.route().interrupted, app.route().dead),
            std::tuple(1U, 1U, 0U));
}

TEST(Runtime, StopNamesAStuckHandlerOfARouteThatAReloadRemoved) {
  const auto release = std::make_shared<std::latch>(1);
  const Handler stuck = [release](const Event&, const std::stop_token&) {
    release->wait();
    return Outcome::done();
  };
  const TemporaryFolder folder;
  Runtime runtime{Topology::parse(one_route("handler: h, timeout: 10ms"), folder.path()),
                  {.log = [](std::string_view) {}}};
  runtime.handle("h", stuck);
  runtime.publish("s", "a");
  runtime.start();
  EXPECT_TRUE(eventually([&] { return runtime.stats().routes.at("r").timeouts > 0; }));
  runtime.reload(Topology::parse("streams: {s: {}}", folder.path()));
  const StopReport report = runtime.stop();
  release->count_down();
  ASSERT_EQ(report.stuck.size(), 1U);
  EXPECT_EQ(report.stuck[0].event, "s:1");
}

TEST(Runtime, TheLongestDurationMeansForEver) {
  std::atomic<bool> started = false;
  Embedded app{one_route("handler: h"), [&](const Event& event, const std::stop_token& stop) {
                 if (event.data == "snoozes") return Outcome::snoozed(Duration::max());
                 started = true;
                 std::this_thread::sleep_for(100ms);
                 return stop.stop_requested() ? Outcome::failed("cut short") : Outcome::done();
               }};
  app.runtime.start();
  app.runtime.publish("s", "snoozes", {.deadline = Duration::max()});
  EXPECT_TRUE(app.runtime.wait_idle(Duration::max()));
  app.runtime.publish("s", "never", {.delay = Duration::max()});
  app.runtime.publish("s", "slow");
  ASSERT_TRUE(eventually([&] { return started.load(); }));
  app.runtime.stop(Duration::max());
  EXPECT_THAT(app.done(), ElementsAre("slow"));
  EXPECT_EQ(app.route().dead, 1U);
}

TEST(Runtime, ASlowEventHoldsBackNoneThatWereQueuedBehindIt) {
  std::latch release{1};
  Embedded app{one_route("handler: h"), [&](const Event& event, const std::stop_token&) {
                 if (event.data == "30000") release.wait();
                 return Outcome::done();
               }};
  app.publish(numbers(0, 100'000));
  app.runtime.start();
  EXPECT_TRUE(eventually([&] { return app.route().done == 99'999; }));
  release.count_down();
}

TEST(Runtime, ASlowEventOfAKeyRunsOnceThoughThoseBehindItAreHandedBack) {
  Embedded app{one_route("handler: h, order: strict"),
               [](const Event& event, const std::stop_token&) {
                 if (event.offset % 1000 == 0) std::this_thread::sleep_for(60ms);
                 return Outcome::done();
               }};
  app.publish(numbers(0, 5000));
  app.runtime.start();
  ASSERT_TRUE(app.runtime.wait_idle(30s));
  EXPECT_EQ(app.done(), numbers(0, 5000));
}

TEST(Runtime, SplitsAFailedBatchAndRetriesDeadLetters) {
  Embedded app{one_route("handler: b, batch: 100, retry: {max_attempts: 1}")};
  std::atomic<bool> mended = false;
  app.runtime.handle_batch("b", [&](std::span<const Event> events, const std::stop_token&) {
    const bool bad =
        std::any_of(events.begin(), events.end(), [](auto& event) { return event.data == "42"; });
    return std::vector{bad && !mended ? Outcome::failed("bad") : Outcome::done()};
  });
  app.publish(numbers(0, 250));
  app.runtime.start();
  ASSERT_TRUE(app.runtime.wait_idle(30s));
  EXPECT_EQ(app.runtime.dead_letters().at(0).data, "42");
  mended = true;
  EXPECT_EQ(app.runtime.retry_dead("r"), 1U);
  ASSERT_TRUE(app.runtime.wait_idle(30s));
  EXPECT_EQ(app.route().done, 250U);
}

TEST(Runtime, TwoShareAProcess) {
  Embedded first{one_route("handler: h")};
  Embedded second{one_route("handler: h")};
  for (Embedded* app : {&first, &second}) app->runtime.start();
  first.publish({"first"});
  ASSERT_TRUE(first.runtime.wait_idle(30s));
  first.runtime.stop();
  second.publish({"second"});
  ASSERT_TRUE(second.runtime.wait_idle(30s));
  std::thread{[&] { second.runtime.stop(); }}.join();  // Not the thread that started it.
  EXPECT_THAT(first.done(), ElementsAre("first"));
  EXPECT_THAT(second.done(), ElementsAre("second"));
}

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int signal = 1; signal < 32; ++signal) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

void run_children_that_exit_3_without_reading() {
  const auto before = signal_handlers();
  Embedded app{one_route("exec: exit 3, retry: {max_attempts: 1}")};
  app.publish({std::string(1'000'000, 'x')});
  app.runtime.start();
  ASSERT_TRUE(app.runtime.wait_idle(30s));
  EXPECT_EQ(app.runtime.dead_letters().at(0).attempts.at(0).exit_code, 3);
  EXPECT_EQ(signal_handlers(), before);
}

TEST(Runtime, LeavesTheHostsChildrenAndSignalsAlone) {
  pid_t own = 0;
  std::string program = "false";
  ASSERT_EQ(::posix_spawnp(&own, "false", nullptr, nullptr,
                           std::array<char*, 2>{program.data()}.data(), environ),
            0);
  run_children_that_exit_3_without_reading();
  int status = 0;
  EXPECT_EQ(::wait(&status), own);
  EXPECT_EQ(::wait(&status), -1);

  std::signal(SIGCHLD, SIG_IGN);
  run_children_that_exit_3_without_reading();
  std::signal(SIGCHLD, SIG_DFL);
}

TEST(Runtime, AHandlerCanBeTestedWithNoDisk) {
  const Handler parse = [](const Event& event, const std::stop_token&) {
    return Outcome::done({std::to_string(std::stoi(event.data) * 2)});
  };
  EXPECT_THAT(testing::call(parse, "21").output, ElementsAre("42"));
  EXPECT_EQ(testing::call(parse, "x").status, Outcome::Status::failed);
}

class Supervision : public ::testing::TestWithParam<const char*> {};

TEST_P(Supervision, RestartsWithBackoffAndANoticeAndLosesNothing) {
  Embedded app{
      R"(
restart: {backoff: 20ms}
streams: {s: {follow: in.jsonl}, out: {}}
routes:
  r: {from: s, handler: h, to: out, retry: {max_orphans: 100}}
  children: {from: s, exec: [sleep, '0.005'], retry: {max_orphans: 100}}
jobs: {j: {exec: ['true']}})",
      [](const Event& event, const std::stop_token&) { return Outcome::done({event.data}); }};
  app.runtime.start();
  const std::string path = GetParam();
  const auto runs_after = [&](std::uint64_t restarts) {
    const auto actors = app.runtime.stats().actors;
    return std::any_of(actors.begin(), actors.end(), [&](const ActorStats& actor) {
      return actor.path == path && actor.restarts == restarts &&
             (actor.state == "running" || actor.state == "idle");
    });
  };
  for (int crashes = 0; crashes < 3; ++crashes) {
    ASSERT_TRUE(eventually([&] { return runs_after(crashes); }));
    app.publish(numbers(crashes * 100, crashes * 100 + 99));
    std::ofstream{app.folder.path() / "in.jsonl", std::ios::app} << crashes * 100 + 99 << '\n';
    ASSERT_TRUE(testing::crash_actor(app.runtime, path));
  }
  ASSERT_TRUE(eventually([&] { return runs_after(3); }));
  ASSERT_TRUE(app.runtime.wait_idle(60s));
  EXPECT_EQ(app.runtime.run_job("j").value().outcome, "done");
  app.runtime.stop();

  const auto done = app.done();
  EXPECT_EQ(std::set(done.begin(), done.end()).size(), 300U);
  EXPECT_EQ(app.runtime.stats().streams.at("out").last, 300U);
  EXPECT_EQ(app.route("children").done, 300U);
  EXPECT_EQ(app.count_notices(path + ": crashed on request"), 3);
  if (path.find("worker") == std::string::npos) {
    EXPECT_EQ(app.count_notices(path + ": crashed on request; restarting it in 40ms"), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(EachKindOfActor, Supervision,
                         ::testing::Values("root", "root/clerk", "root/watcher", "root/stream:s",
                                           "root/stream:s/follower", "root/stream:s/steward",
                                           "root/route:r", "root/route:r/route",
                                           "root/route:r/drain", "root/route:r/relay",
                                           "root/route:r/worker-1", "root/route:children/route",
                                           "root/route:children/worker-2", "root/job:j/feeder"));

}  // namespace
}  // namespace spillway::tests
