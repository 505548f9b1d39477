#include <random>

#include "core/budget.hpp"
#include "core/lineage.hpp"
#include "core/restart_backoff.hpp"
#include "core/retry.hpp"
#include "support/support.hpp"

namespace spillway::tests {
namespace {

TEST(RestartBackoff, IsAtOnceThenDoublesAndResets) {
  core::RestartBackoff backoff{{100ms, 300ms}};
  for (const Duration wait : {0ms, 100ms, 200ms, 300ms, 300ms}) EXPECT_EQ(backoff.next(), wait);
  backoff.reset();
  EXPECT_EQ(backoff.next(), 0ms);
}

TEST(Retry, AFirstTimeThatIsMissingOrInTheFutureBecomesNow) {
  const core::Policy policy{Topology::parse(one_route("exec: [x]")), "r"};
  const Time now{1000h};
  for (core::History history : {core::History{}, core::History{.first_attempt = now + 99h}}) {
    history.begin(now, now);
    EXPECT_EQ(core::exhausted(policy, history, now + 59min), std::nullopt);
    EXPECT_EQ(core::exhausted(policy, history, now + 60min), Reason::age);
  }
}

TEST(Retry, BackoffGrowsAndIsCutShortAtTheAgeLimit) {
  const core::Policy policy{Topology::parse(one_route("exec: [x]")), "r"};
  EXPECT_EQ(core::backoff_after(policy.spec.retry, 3, 0), 80s);
  EXPECT_EQ(core::backoff_after(policy.spec.retry, 1'000'000, 1), 5min);
  const core::History history{.spent = 4, .first_attempt = Time{}};
  EXPECT_EQ(core::retry_time(policy, history, Time{59min}, 0), Time{1h});
}

TEST(Lineage, NeverResumesPastWhereAStreamWasReplaced) {
  std::vector<core::Landmark> landmarks;
  for (core::Offset last = 10; last <= 100'000; last += 10)
    core::remember(landmarks, {{{last, last}}});
  EXPECT_LE(landmarks.size(), 32U);
  for (const core::Offset intact : {5U, 500U, 50'000U, 99'000U, 99'990U}) {
    const auto stamp_of = [&](core::Offset last) { return last <= intact ? last : 0; };
    const auto resumes_after = core::find_divergence(landmarks, 1, stamp_of).value();
    EXPECT_LE(resumes_after, intact);
    EXPECT_LE(intact - resumes_after, 100'000 - intact);  // It replays no more than was lost.
  }
}

TEST(Budget, NoWindowHoldsTooMuchThroughLateTimersAndRestarts) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random{seed};
    const LimitSpec spec{.count = 5 + random() % 200, .per = 100ms + random() % 2000 * 1ms};
    Time now{1h};
    std::optional<core::Budget> budget{std::in_place, spec, "", now};
    std::vector<std::pair<Time, double>> spent;
    while (spent.size() < 1000) {
      const core::Budget::Need need{
          .cost = seed % 2 == 0 ? 1.0 : 1.0 + static_cast<double>(random() % 5)};
      now = budget->available(need, now) + Duration{random() % 20 == 0 ? random() % 500'000 : 0};
      budget->begin(need, now, now);
      budget->end(need, now, now);
      spent.emplace_back(now, need.cost);
      if (random() % 50 == 0) budget.emplace(spec, budget->save(), now);
    }
    for (auto first = spent.begin(); first != spent.end(); ++first) {
      double total = 0;
      for (auto at = first; at != spent.end() && at->first <= first->first + *spec.per; ++at)
        total += at->second;
      ASSERT_LE(total, *spec.count) << "seed " << seed;
    }
  }
}

TEST(Budget, PacesEvenly) {
  const LimitSpec spec{.count = 10, .per = 1s};
  core::Budget budget{spec, "", Time{1h}};
  budget.begin({}, Time{1h}, Time{1h});
  EXPECT_EQ(budget.available({}, Time{1h}), Time{1h + 100ms});
}

}  // namespace
}  // namespace spillway::tests
