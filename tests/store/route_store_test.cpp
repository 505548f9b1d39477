// What every store must do for a route, and for documents and notices.

#include "support/stores.hpp"

namespace spillway::tests {
namespace {

using core::Tempo;

class RouteStore : public AnyStore {
 protected:
  void commit(store::Commit commit) {
    commit.progress = &progress;
    state.try_own()->commit(commit);
  }

  static std::vector<core::Position> positions_of(const auto& rows) {
    std::vector<core::Position> positions;
    positions.reserve(rows.size());
    for (const auto& row : rows) positions.push_back(row.position);
    return positions;
  }

  store::RouteStore& state = store->route("r");
  core::Progress progress{.stream = "s", .cursor = 7};
};
SPILLWAY_ON_EACH_STORE(RouteStore);

TEST_P(RouteStore, HasOneOwnerOfARouteAtATime) {
  const auto other = open();
  auto owner = store->route("r").try_own();
  ASSERT_NE(owner, nullptr);
  EXPECT_EQ(store->route("r").try_own(), nullptr);
  EXPECT_EQ(other->route("r").try_own(), nullptr);
  EXPECT_NE(other->route("another").try_own(), nullptr);
  owner.reset();
  EXPECT_NE(other->route("r").try_own(), nullptr);
}

TEST_P(RouteStore, RefusesTheCommitOfAnOwnerThatWasReplaced) {
  const auto stale = state.try_own();
  std::filesystem::remove(topology::data_folder(topology) / "owners.lock");
  if (!topology.database.empty())
    run_on_server(topology.database, "UPDATE spillway.routes SET touched = 0");
  const auto other = open();
  const auto current = other->route("r").try_own();
  ASSERT_NE(current, nullptr);
  EXPECT_THROW(stale->commit({.progress = &progress}), store::OwnershipLost);
  EXPECT_EQ(state.progress(), std::nullopt);
}

TEST_P(RouteStore, FindsRowsByDueTimeAndByLane) {
  const core::History failed{.failures = 1};
  commit(
      {.changes = {.put = {{.position = 1, .due = Time{9s}, .history = failed},
                           {.position = 2, .due = Time{8s}},
                           {.position = 2, .due = Time{3s}, .history = failed},
                           {.position = 3, .key = "k", .lane = "k"},
                           {.position = 4, .key = "k", .data = "d", .lane = "k"},
                           {.position = 5, .lane = ""}},
                   .erase = {3},
                   .gates = {{"k", core::Gate{Time{4s}, Tempo::slow}}, {"gone", std::nullopt}}}});
  EXPECT_THAT(positions_of(state.rows_by_due(Tempo::quick, 9)), ElementsAre(2, 1));
  EXPECT_THAT(positions_of(state.lane_rows("k", 0, 9)), ElementsAre(4));
  EXPECT_THAT(positions_of(state.lane_rows("", 0, 9)), ElementsAre(5));
  EXPECT_EQ(state.row(4).value().data, "d");
  EXPECT_EQ(state.count_rows_from(2).retrying, 1U);
  EXPECT_EQ(state.gates_of(std::array<std::string, 2>{"k", "gone"}).size(), 1U);

  commit({.discard_from = 5, .hurry = true});
  EXPECT_EQ(state.gates_by_due(Tempo::slow, 9).at(0).gate.due, Time{});
  progress.laning = core::Laning::single;
  commit({.relane = true});
  EXPECT_THAT(positions_of(state.lane_rows("", 0, 9)), ElementsAre(1, 2, 4));
  EXPECT_EQ(state.gates_by_due(Tempo::quick, 9).at(0).lane, "");
}

TEST_P(RouteStore, EndsAPageOfLargeRowsEarly) {
  store::Commit large;
  for (core::Position position = 1; position <= 4; ++position) {
    large.changes.put_dead.push_back({{.position = position, .data = std::string(1'500'000, 'x')}});
  }
  commit(large);
  EXPECT_EQ(state.dead_from(0, 100).size(), 2U);
}

TEST_P(RouteStore, RenamesAllAndForgetsAllButTheOutbox) {
  commit({.changes = {.put = {{.position = 1}}, .put_dead = {{{.position = 2}, Reason::age}}},
          .parcels = {{0, 11, "s", "one"}, {0, 12, "s", "two"}}});
  state.try_own()->rename("q");
  store::RouteStore& renamed = store->route("q");
  EXPECT_EQ(std::pair(store->routes().size(), renamed.progress().value().cursor),
            std::pair(1UL, 7UL));
  EXPECT_EQ(renamed.dead_from(0, 9).at(0).reason, Reason::age);
  renamed.try_own()->forget();
  EXPECT_THAT(renamed.rows_from(0, 9), IsEmpty());
  renamed.clear_outbox_through(renamed.outbox().at(0).sequence);
  EXPECT_EQ(renamed.outbox().at(0).packed, "two");
  EXPECT_THAT(store->routes_with_parcels(), ElementsAre("q"));
}

TEST_P(RouteStore, AnswersLettersInOrder) {
  const auto first = state.post("one");
  state.post("");
  EXPECT_THAT(store->routes_with_letters(), ElementsAre("r"));
  commit({.replies = {{state.next_letter().value().id, "done"}}});
  EXPECT_EQ(state.reply_to(first), "done");
  state.withdraw(state.next_letter().value().id);
  EXPECT_THAT(store->routes_with_letters(), IsEmpty());
}

TEST_P(RouteStore, SwapsADocumentOnlyIfItIsAsExpected) {
  EXPECT_FALSE(store->swap_document({"d", "one"}, "none"));
  EXPECT_TRUE(store->swap_document({"d", "one"}, ""));
  EXPECT_FALSE(store->swap_document({"d", "two"}, ""));
  EXPECT_TRUE(store->swap_document({"d", "two"}, "one"));
  store->put_documents(
      std::array<store::Document, 3>{{{"old", "x", Time{}}, {"e", "1"}, {"e", "2"}}}, true);
  const store::Document outdated{"d", "one"};
  EXPECT_FALSE(store->put_documents(std::array{store::Document{"e", "3"}}, true, &outdated));
  EXPECT_EQ(store->document("d") + store->document("old") + store->document("e"), "two2");
}

TEST_P(RouteStore, KeepsTheNewestThousandNotices) {
  std::vector<Notice> notices(1200);
  notices.back().message = "newest";
  store->add_notices(notices);
  const auto kept = store->recent_notices(5000);
  EXPECT_EQ(kept.size(), 1000U);
  EXPECT_EQ(kept.back().message, "newest");
}

}  // namespace
}  // namespace spillway::tests
