#include <thread>

#include "spillway/runtime.hpp"
#include "support/support.hpp"

namespace spillway::tests {
namespace {

TEST(Publish, ThreadsThatShareASyncEachGetTheirOwnOffsetsAndDuplicates) {
  const TemporaryFolder folder;
  Runtime runtime{
      Topology::parse(one_route("handler: h, concurrency: 1", "{id: /0}"), folder.path())};
  constexpr std::size_t threads = 16, rounds = 50;
  std::vector<Published> results(threads * rounds);
  const auto event_of = [](std::size_t n) { return "[" + std::to_string(n) + "]"; };
  {
    std::vector<std::jthread> publishers(threads);
    for (std::size_t thread = 0; thread < threads; ++thread) {
      publishers[thread] = std::jthread{[&, thread] {
        for (auto n = thread * rounds; n < (thread + 1) * rounds; ++n) {
          results[n] = runtime.publish("s", std::vector(n % 3 + 1, event_of(n)));
        }
      }};
    }
  }
  std::map<std::uint64_t, std::string> stored;
  runtime.handle("h", [&](const Event& event, auto) {
    stored[event.offset] = event.data;
    return Outcome::done();
  });
  runtime.start();
  ASSERT_TRUE(runtime.wait_idle(30s));
  runtime.stop();
  ASSERT_EQ(stored.size(), results.size());
  for (std::size_t n = 0; n < results.size(); ++n) {
    EXPECT_EQ(std::pair(stored[results[n].first], results[n].duplicates),
              std::pair(event_of(n), n % 3));
  }
}

}  // namespace
}  // namespace spillway::tests
