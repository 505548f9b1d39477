#include "driver/station.hpp"
#include "support/support.hpp"
#include "topology/resolve.hpp"

namespace spillway::tests {
namespace {

/// One route on a real store, with a clock that the test turns and a worker that it plays.
class Driver : public ::testing::Test {
 protected:
  void begin(const std::string& keys) {
    topology = topology::resolve(Topology::parse(one_route("exec: [x], " + keys), folder.path()));
    store = store::open_store(topology);
    core::EventBatch batch;
    batch.add({"", "", "event"});
    store->stream("s").append({.packed = batch.packed}, system::Deadline{10s});
    limits.emplace(*store, [](const std::string&) {});
    restart();
  }

  void restart() {
    owner.reset();
    owner.emplace(driver::Station::Setup{*store, topology, "r", *limits, {}, ++lives});
    owner->open_slot(0);
    owner->turn(now, false);
  }

  void pass(Duration time) {
    now.steady += time;
    now.wall += time;
  }

  /// False if no attempt starts now.
  bool attempt(Ending ending) {
    for (int turn = 0; turn < 5; ++turn) {
      const auto orders = owner->turn(now, true);
      owner->lead()->drain_once();
      if (orders.work.assignments.empty()) continue;
      core::Result result{orders.work.assignments[0].tasks[0].ticket};
      if (ending != Ending::done) {
        result.trouble = std::make_shared<core::Trouble>(core::Trouble{{.outcome = ending}});
      }
      owner->report({.results = {result}});
      owner->turn(now, false);
      return true;
    }
    return false;
  }

  core::Counters counters() { return store->route("r").progress().value().counters; }

  TemporaryFolder folder;
  Topology topology;
  std::unique_ptr<store::Store> store;
  std::optional<driver::SharedLimits> limits;
  std::uint64_t lives = 0;
  system::Moment now;
  std::optional<driver::Station> owner;
};

TEST_F(Driver, TheFirstAttemptsTimeSurvivesARestart) {
  begin("retry: {max_age: 1h}");
  ASSERT_TRUE(attempt(Ending::failed));
  pass(61min);
  restart();
  EXPECT_EQ(counters().dead, 0U);  // Only a failure of its own demotes it.
  ASSERT_TRUE(attempt(Ending::failed));
  EXPECT_EQ(store->route("r").dead_from(0, 1).at(0).reason, Reason::age);
}

TEST_F(Driver, SuccessClearsTheBudget) {
  begin("retry: {max_attempts: 2}");
  ASSERT_TRUE(attempt(Ending::failed));
  EXPECT_FALSE(attempt(Ending::done));
  pass(6s);
  ASSERT_TRUE(attempt(Ending::done));
  EXPECT_THAT(store->route("r").rows_from(0, 1), IsEmpty());
  EXPECT_EQ(std::pair(counters().done, counters().retrying), std::pair(1UL, 0UL));
}

TEST_F(Driver, AStepForwardDemotesNothingEarlyEvenAfterARestart) {
  begin("retry: {max_age: 1h, factor: 1}, expire_after: 1h");
  ASSERT_TRUE(attempt(Ending::failed));
  now.wall += 24h;
  EXPECT_FALSE(attempt(Ending::failed));
  pass(6s);
  ASSERT_TRUE(attempt(Ending::failed));
  topology.routes.at("r").expire_after.reset();
  restart();
  pass(6s);
  ASSERT_TRUE(attempt(Ending::failed));
  EXPECT_EQ(counters().dead, 0U);
}

TEST_F(Driver, AStepBackWhileStoppedStallsNoRetry) {
  begin("retry: {max_age: 1h}");
  ASSERT_TRUE(attempt(Ending::failed));
  now.wall -= 24h;
  restart();
  pass(6s);
  ASSERT_TRUE(attempt(Ending::failed));
  EXPECT_EQ(counters().dead, 0U);
}

}  // namespace
}  // namespace spillway::tests
