#include <set>

#include "spillway/runtime.hpp"
#include "support/faulty_disk.hpp"
#include "support/support.hpp"

namespace spillway::tests {
namespace {

struct DiskFault {
  std::atomic<int> FaultyDisk::*what;
  int error;
  const char* named_as;

  friend std::ostream& operator<<(std::ostream& out, const DiskFault& fault) {
    return out << fault.error;
  }
};

class FailingDisk : public ::testing::TestWithParam<DiskFault> {};
INSTANTIATE_TEST_SUITE_P(
    Each, FailingDisk,
    ::testing::Values(DiskFault{&FaultyDisk::write_error, SQLITE_FULL, "disk is full"},
                      DiskFault{&FaultyDisk::write_error, SQLITE_IOERR_WRITE, "I/O error"},
                      DiskFault{&FaultyDisk::sync_error, SQLITE_IOERR_FSYNC, "I/O error"},
                      DiskFault{&FaultyDisk::read_error, SQLITE_IOERR_READ, "I/O error"}));

TEST_P(FailingDisk, AcknowledgesNothingFalselyAndRoutesResume) {
  const TemporaryFolder folder;
  FaultyDisk disk;
  std::mutex mutex;
  std::string log;
  const auto has_logged = [&](const std::string& words) {
    const std::lock_guard lock{mutex};
    return log.find(words) != std::string::npos;
  };
  Runtime runtime{Topology::parse(one_route("handler: h, to: out, retry: {max_attempts: 1}",
                                            "{format: text}\n  out: {format: text}") +
                                      "  last: {from: out, handler: collect, concurrency: 1}",
                                  folder.path()),
                  {.log = [&](std::string_view lines) {
                    const std::lock_guard lock{mutex};
                    log += lines;
                  }}};
  std::multiset<std::string> output;
  runtime.handle("h", [](const Event& event, auto) { return Outcome::done({event.data}); });
  runtime.handle("collect", [&](const Event& event, auto) {
    output.insert(event.data);
    return Outcome::done();
  });
  runtime.start();

  std::multiset<std::string> acknowledged;
  auto publish_more = [&, next = 0]() mutable {
    // Into rows and into segments, by turns.
    std::vector<std::string> events(next % 600 == 0 ? 200 : 400);
    for (auto& event : events) event = std::to_string(next++) + std::string(500, ' ');
    runtime.publish("s", events);
    acknowledged.insert(events.begin(), events.end());
  };
  for (int round = 0; round < 3; ++round) {
    runtime.pause("r");
    // The first write after a checkpoint's sync has failed reports that.
    std::ignore = error_of(std::ref(publish_more));
    for (int batch = 0; batch < 20; ++batch) publish_more();
    runtime.resume("r");
    disk.*GetParam().what = GetParam().error;
    // A writer that has its pages in memory need not read.
    std::string refusal;
    EXPECT_TRUE(eventually([&] {
      refusal = error_of(std::ref(publish_more));
      return has_logged("store_error") &&
             (!refusal.empty() || GetParam().error == SQLITE_IOERR_READ);
    }));
    EXPECT_TRUE(has_logged(GetParam().named_as) && has_logged(".db")) << log;
    disk.*GetParam().what = SQLITE_OK;
    ASSERT_TRUE(runtime.wait_idle(30s));
  }
  runtime.stop();
  EXPECT_TRUE(output == acknowledged) << output.size() << " of " << acknowledged.size();
  EXPECT_TRUE(eventually([&] { return has_logged("store_recovered"); }));
  EXPECT_EQ(runtime.stats().routes.at("r").failures, 0U);
}

TEST(FailingSegment, IsNamedAndStoresNothing) {
  const TemporaryFolder folder;
  FaultyDisk disk;
  const auto topology = Topology::parse(one_route("handler: h, order: strict"), folder.path());
  std::string expected;
  for (const auto what : {&FaultyDisk::write_error, &FaultyDisk::sync_error}) {
    Runtime publisher{topology};
    for (const char letter : {'a', 'b'}) {
      publisher.publish("s", std::string(201'000, letter));
      expected += letter;
      disk.*what = SQLITE_FULL;
      EXPECT_THAT(error_of([&] { publisher.publish("s", std::string(201'000, 'x')); }),
                  HasSubstr("s.events/1: No space left"));
      disk.*what = SQLITE_OK;
    }
  }
  Runtime runtime{topology};
  std::string handled;
  runtime.handle("h", [&](const Event& event, auto) {
    handled += event.data.back();
    return Outcome::done();
  });
  runtime.start();
  ASSERT_TRUE(runtime.wait_idle(30s));
  EXPECT_EQ(handled, expected);
}

TEST(FailingCommits, WasteNoMoreThanOneSegment) {
  const TemporaryFolder folder;
  FaultyDisk disk;
  Runtime runtime{Topology::parse("streams: {s: {format: text}}", folder.path())};
  runtime.publish("s", "first");
  const std::string large(1'000'000, 'x');
  disk.fails_commits = true;
  for (int tries = 0; tries < 20; ++tries) EXPECT_THROW(runtime.publish("s", large), StoreError);
  disk.fails_commits = false;
  EXPECT_LT(file_size(folder.path() / "spillway.data/streams/s.events/2"), 10'000'000U);
  EXPECT_EQ(runtime.publish("s", large).first, 2U);
}

TEST(FailingCheckpoint, IsReportedByAWriteThatStoresNothing) {
  const TemporaryFolder folder;
  FaultyDisk disk;
  Runtime runtime{Topology::parse("streams: {s: {format: text}}", folder.path())};
  std::uint64_t stored = runtime.publish("s", "first").stored;
  disk.fails_checkpoints = true;
  std::string refusal;
  while (refusal.empty() && stored < 400) {
    refusal = error_of([&] { stored += runtime.publish("s", std::string(100'000, 'x')).stored; });
  }
  EXPECT_THAT(refusal, HasSubstr("s.db: the disk failed a sync"));
  EXPECT_EQ(runtime.stats().streams.at("s").last, stored);
}

}  // namespace
}  // namespace spillway::tests
