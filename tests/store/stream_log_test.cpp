// What every store must do for a stream.

#include <thread>

#include "support/stores.hpp"

namespace spillway::tests {
namespace {

class StreamLog : public AnyStore {
 protected:
  store::Appended add(const std::vector<core::EventView>& events, store::Append append = {}) {
    core::EventBatch batch;
    for (const auto& event : events) batch.add(event);
    append.packed = batch.packed;
    return log.append(append, system::Deadline{10s});
  }

  store::StreamLog& log = store->stream("s");
};
SPILLWAY_ON_EACH_STORE(StreamLog);

TEST_P(StreamLog, GivesEachEventOfManyWritersItsOwnOffset) {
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

TEST_P(StreamLog, RemembersAnIdForAsLongAsItsEvent) {
  EXPECT_EQ(add({{"", "a", "1"}, {"", "a", "2"}, {"", "b", "3"}}).duplicates, 1U);
  log.trim_before(2);
  const auto again = add({{"", "a", "4"}, {"", "b", "5"}});
  EXPECT_EQ(std::tuple(again.first, again.stored, again.duplicates), std::tuple(3U, 1U, 1U));
  log.trim_before(4);
  EXPECT_EQ(log.summary().bytes, 0U);
  EXPECT_EQ(add({{"", "", "6"}}).first, 4U);
}

TEST_P(StreamLog, AppendsNothingIfTheBookmarkHasMoved) {
  const store::Append first{.bookmark = store::Bookmark{"source", "", "one"}};
  EXPECT_FALSE(add({{"", "", "x"}}, first).conflict);
  EXPECT_TRUE(add({{"", "", "x"}}, first).conflict);
  EXPECT_EQ(log.bounds().last, 1U);
  EXPECT_EQ(log.bookmark("source"), "one");
}

TEST_P(StreamLog, ReleasesDelayedEventsInTheOrderThatTheyAreDue) {
  add({{"", "", "late"}}, {.due = Time{2s}});
  add({{"", "", "soon"}}, {.due = Time{1s}});
  add({{"", "", "never"}}, {.due = Time{9s}});
  EXPECT_EQ(log.release_delayed(Time{5s}), 2U);
  const auto found = log.read(1, 10, 1000);
  std::string_view packed = found.packed;
  EXPECT_EQ(core::take_event(packed).data, "soon");
  EXPECT_EQ(log.summary().next_delayed, Time{9s});
}

TEST_P(StreamLog, IsEmptyUntilItIsWritten) {
  EXPECT_EQ(std::pair(log.bounds().first, log.summary().bounds.last), std::pair(1UL, 0UL));
  EXPECT_THAT(log.read(1, 10, 10).chunks, IsEmpty());
  EXPECT_EQ(log.chunk_at(1).has_value(), false);
  EXPECT_EQ(log.first_within(10), 1U);
  EXPECT_FALSE(log.trim_before(5));
}

TEST_P(StreamLog, KeepsEveryByte) {
  const std::string data{"\0\xff'\\\n", 5};
  add({{data, data, data}, {"", "", ""}});
  const auto found = log.read(1, 10, 1000);
  std::string_view packed = found.packed;
  const auto event = core::take_event(packed);
  EXPECT_THAT((std::array{event.key, event.id, event.data}), ::testing::Each(data));
  EXPECT_EQ(core::take_event(packed).data, "");
}

TEST_P(StreamLog, ReadsWholeChunksUntilEitherAmountIsReached) {
  for (int chunk = 0; chunk < 5; ++chunk) add({{"", "", "1234567"}, {"", "", "1234567"}});
  EXPECT_EQ(log.read(2, 2, 1000).chunks.size(), 2U);
  EXPECT_EQ(log.read(3, 100, 41).chunks.size(), 3U);
  EXPECT_EQ(log.read(9, 100, 1000).packed.size(), 20U);
  EXPECT_THAT(log.read(11, 100, 1000).chunks, IsEmpty());
}

TEST_P(StreamLog, TrimsToTheEventAndKeepsAChunksStamp) {
  for (int chunk = 0; chunk < 3; ++chunk) add(std::vector<core::EventView>(4, {"", "", "1234567"}));
  const auto stamp = log.chunk_at(5).value().landmark.stamp;
  EXPECT_EQ(std::tuple(log.first_within(1000), log.first_within(65), log.first_within(1)),
            std::tuple(1U, 7U, 12U));
  EXPECT_FALSE(log.trim_before(7));
  const auto kept = log.read(1, 100, 1000);
  EXPECT_EQ(std::tuple(kept.bounds.first, kept.chunks.at(0).first(), kept.packed.size()),
            std::tuple(7U, 7U, 60U));
  EXPECT_EQ(std::pair(log.summary().bytes, kept.chunks[0].landmark.stamp), std::pair(60UL, stamp));
}

TEST_P(StreamLog, TrimsALargeAppendToTheEventAndForgetsItsIds) {
  const std::string large(100'000, 'x');
  add({{"", "a", large}, {"", "b", large}, {"", "c", "small"}});
  EXPECT_EQ(add({{"", "b", large}, {"", "d", large}, {"", "e", large}}).duplicates, 1U);
  log.trim_before(log.first_within(250'000));
  EXPECT_EQ(add({{"", "b", "again"}, {"", "c", "again"}}).left_out, std::vector<std::uint32_t>{1});
  const auto found = open()->stream("s").read(1, SIZE_MAX, SIZE_MAX);
  std::string ids;
  for (std::string_view rest = found.packed; !rest.empty();) ids += core::take_event(rest).id;
  EXPECT_EQ(std::pair(found.bounds.first, ids), std::pair(3UL, std::string{"cdeb"}));
  EXPECT_EQ(log.summary().bytes, found.packed.size());
}

TEST_P(StreamLog, ReadsWhatWasWrittenWhileOthersAppendAndTrim) {
  std::atomic<int> writers_left = 3;
  const auto write = [&](char letter) {
    const auto own = open();
    core::EventBatch batch;
    batch.add({.data = std::string(500'000, letter)});
    for (int i = 0; i < 60; ++i) {
      const auto offset = own->stream("s").append({batch.packed}, system::Deadline{60s}).first;
      if (i % 5 == 0) own->stream("s").trim_before(offset + (letter == 'a' ? 1 : 0));
    }
    --writers_left;
  };
  const std::array writers{std::jthread{write, 'a'}, std::jthread{write, 'b'},
                           std::jthread{write, 'c'}};
  while (writers_left > 0) {
    const auto found = log.read(1, SIZE_MAX, SIZE_MAX);
    for (std::string_view rest = found.packed; !rest.empty();) {
      const auto data = core::take_event(rest).data;
      ASSERT_TRUE(data == std::string(500'000, data.at(0)));
    }
  }
  EXPECT_EQ(log.bounds().last, 180U);
}

TEST_P(StreamLog, KeepsUnreadableLinesUntilTheyAreDropped) {
  add({}, {.unreadable = {{0, Time{1s}, "line 1", "a"}, {0, Time{2s}, "line 2", ""}}});
  const auto lines = log.unreadable_after(0);
  log.drop_unreadable({lines.at(0).number, 999});
  EXPECT_EQ(log.unreadable_after(0).at(0).error, "line 2");
  EXPECT_EQ(log.summary().unreadable, 1U);
}

TEST_P(StreamLog, RingsAListenerInAnotherStoreAndItsOwn) {
  store->routes();
  std::atomic<bool> is_heard_here = false;
  const auto own =
      store->listen([&](auto& topic) { is_heard_here = is_heard_here || topic == "stream.s"; });
  EXPECT_TRUE(eventually([&] { return add({{"", "", "x"}}).stored == 1 && is_heard_here; }));
  const auto other = open();
  other->routes();
  std::atomic<bool> heard = false;
  const auto bells = other->listen([&](auto& topic) { heard = heard || topic == "stream.s"; });
  EXPECT_TRUE(eventually([&] { return add({{"", "", "x"}}).stored == 1 && heard; }));
}

}  // namespace
}  // namespace spillway::tests
