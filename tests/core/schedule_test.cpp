#include "core/schedule.hpp"

#include "support/support.hpp"
#include "text/units.hpp"

namespace spillway::tests {
namespace {

Time at(const std::string& utc) { return text::parse_time(utc + ":00Z").value(); }

std::vector<std::string> slots(const std::string& cron, const std::string& after, int count,
                               const std::string& zone = "America/New_York") {
  const core::Schedule schedule{{.schedule = cron, .timezone = zone}};
  std::vector<std::string> found;
  for (Time slot = at(after); count-- > 0;) {
    slot = schedule.next_after(slot);
    found.push_back(text::format_time(slot).substr(0, 16));
  }
  return found;
}

TEST(Schedule, ASkippedTimeRunsOnce) {
  EXPECT_THAT(slots("30 2 * * *", "2027-03-13T00:00", 3),
              ElementsAre("2027-03-13T07:30", "2027-03-14T07:00", "2027-03-15T06:30"));
}

TEST(Schedule, ARepeatedTimeRunsOnce) {
  EXPECT_THAT(slots("30 1 * * *", "2027-11-06T12:00", 2),
              ElementsAre("2027-11-07T05:30", "2027-11-08T06:30"));
}

TEST(Schedule, EveryMinuteRunsThroughTheRepeatedHour) {
  const auto minutes = slots("* * * * *", "2027-11-07T04:30", 180);
  for (int i = 0; i < 180; ++i) EXPECT_EQ(at(minutes[i]), at("2027-11-07T04:31") + i * 1min);
}

TEST(Schedule, ReadsNamesRangesStepsAndShorthands) {
  EXPECT_THAT(slots("0 9-17/8 * JAN Fri-sun", "2027-01-03T10:00", 3, "UTC"),
              ElementsAre("2027-01-03T17:00", "2027-01-08T09:00", "2027-01-08T17:00"));
  EXPECT_THAT(slots("0 0 5 * mon", "2027-01-01T00:00", 3, "UTC"),
              ElementsAre("2027-01-04T00:00", "2027-01-05T00:00", "2027-01-11T00:00"));
  EXPECT_THAT(slots("@weekly", "2027-01-01T00:00", 1, "UTC"), ElementsAre("2027-01-03T00:00"));
  EXPECT_THAT(slots("0 0 29 2 *", "2096-03-01T00:00", 1, "UTC"), ElementsAre("2104-02-29T00:00"));
}

TEST(Schedule, MissedSlotsCollapseIntoTheNewest) {
  const core::Schedule hourly{{.schedule = "@hourly"}};
  EXPECT_EQ(hourly.newest_due(at("2026-01-01T00:00"), at("2027-01-01T05:30")),
            at("2027-01-01T05:00"));
  EXPECT_EQ(hourly.newest_due(at("2027-01-01T05:00"), at("2027-01-01T05:59")), std::nullopt);
  const core::Schedule every{{.every = 10s}};
  EXPECT_EQ(every.newest_due(Time{3s}, Time{35s}), Time{33s});
}

}  // namespace
}  // namespace spillway::tests
