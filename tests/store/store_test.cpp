#include "store/store.hpp"

#include <thread>

#include "support/support.hpp"
#include "topology/resolve.hpp"

namespace spillway::tests {
namespace {

class Store : public ::testing::Test {
 protected:
  std::unique_ptr<store::Store> open() { return store::open_store(topology); }

  store::Appended add(std::initializer_list<core::EventView> events, store::Append append = {}) {
    core::EventBatch batch;
    for (const auto& event : events) batch.add(event);
    append.packed = batch.packed;
    return log.append(append, system::Deadline{10s});
  }

  TemporaryFolder folder;
  Topology topology = topology::resolve(Topology::parse(one_route("pull: true"), folder.path()));
  std::unique_ptr<store::Store> store = open();
  store::StreamLog& log = store->stream("s");
};

TEST_F(Store, GivesEachEventOfManyWritersItsOwnOffset) {
  std::vector<core::Offset> offsets(400);
  {
    std::vector<std::jthread> writers;
    for (std::size_t writer = 0; writer < 8; ++writer) {
      writers.emplace_back([&, writer] {
        for (std::size_t i = 0; i < 50; ++i) offsets[writer * 50 + i] = add({{"", "", "x"}}).first;
      });
    }
  }
  std::sort(offsets.begin(), offsets.end());
  for (std::size_t i = 0; i < offsets.size(); ++i) ASSERT_EQ(offsets[i], i + 1);
}

TEST_F(Store, RemembersAnIdForAsLongAsItsEvent) {
  EXPECT_EQ(add({{"", "a", "1"}, {"", "a", "2"}, {"", "b", "3"}}).duplicates, 1U);
  log.trim_before(2);
  const auto again = add({{"", "a", "4"}, {"", "b", "5"}});
  EXPECT_EQ(std::tuple(again.first, again.stored, again.duplicates), std::tuple(3U, 1U, 1U));
  log.trim_before(4);
  EXPECT_EQ(log.summary().bytes, 0U);
  EXPECT_EQ(add({{"", "", "6"}}).first, 4U);
}

TEST_F(Store, AppendsNothingIfTheBookmarkHasMoved) {
  const store::Append first{.bookmark = store::Bookmark{"source", "", "one"}};
  EXPECT_FALSE(add({{"", "", "x"}}, first).conflict);
  EXPECT_TRUE(add({{"", "", "x"}}, first).conflict);
  EXPECT_EQ(log.bounds().last, 1U);
  EXPECT_EQ(log.bookmark("source"), "one");
}

TEST_F(Store, ReleasesDelayedEventsInTheOrderThatTheyAreDue) {
  add({{"", "", "late"}}, {.due = Time{2s}});
  add({{"", "", "soon"}}, {.due = Time{1s}});
  add({{"", "", "never"}}, {.due = Time{9s}});
  EXPECT_EQ(log.release_delayed(Time{5s}), 2U);
  const auto found = log.read(1, 10, 1000);
  std::string_view packed = found.packed;
  EXPECT_EQ(core::take_event(packed).data, "soon");
  EXPECT_EQ(log.summary().next_delayed, Time{9s});
}

TEST_F(Store, HasOneOwnerOfARouteAtATime) {
  const auto other = open();
  auto owner = store->route("r").try_own();
  ASSERT_NE(owner, nullptr);
  EXPECT_EQ(store->route("r").try_own(), nullptr);
  EXPECT_EQ(other->route("r").try_own(), nullptr);
  EXPECT_NE(other->route("another").try_own(), nullptr);
  owner.reset();
  EXPECT_NE(other->route("r").try_own(), nullptr);
}

TEST_F(Store, RefusesTheCommitOfAnOwnerThatWasReplaced) {
  const auto stale = store->route("r").try_own();
  std::filesystem::remove(topology::data_folder(topology) / "owners.lock");
  const auto other = open();
  const auto current = other->route("r").try_own();
  const core::Progress progress{.cursor = 7};
  EXPECT_THROW(stale->commit({.progress = &progress}), store::OwnershipLost);
  EXPECT_EQ(store->route("r").progress(), std::nullopt);
}

}  // namespace
}  // namespace spillway::tests
