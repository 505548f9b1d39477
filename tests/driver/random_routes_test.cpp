// Random routes on the real core, driver and store, with workers and a clock that the test plays.
// Faults are injected and then stop, and everything must finish with no turn that nothing asked
// for. SPILLWAY_SEEDS=FIRST,COUNT replays a failure, or runs more seeds.

#include <fmt/format.h>

#include <deque>
#include <numeric>
#include <random>

#include "core/admission.hpp"
#include "driver/relay.hpp"
#include "driver/route_driver.hpp"
#include "driver/route_setup.hpp"
#include "support/support.hpp"
#include "topology/resolve.hpp"

namespace spillway::tests {
namespace {

class PlayedLimits final : public core::Permits {
 public:
  PlayedLimits(const Topology& topology, const system::Moment& now) : now_{now} {
    admission_.join(topology, "r");
  }

  void begin_turn() override { admission_.begin_turn("r"); }
  void end_turn() override { admission_.end_turn("r"); }
  core::Permit acquire(std::string_view key, std::string_view /*data*/,
                       bool opens_attempt) override {
    return admission_.acquire("r", key, {1}, opens_attempt, now_.wall);
  }
  void release(std::uint64_t handle) override { admission_.release(handle, now_.wall); }

 private:
  const system::Moment& now_;
  core::Admission admission_{[](const std::string&) { return std::string{}; }};
};

class RandomRoute {
 public:
  explicit RandomRoute(unsigned seed) : random_{seed} {
    std::string keys = fmt::format(
        "{}, order: {}, concurrency: {}, batch: {}, outage_after: {}, to: out, "
        "retry: {{max_attempts: 3, max_orphans: 6, backoff: 1s, max_backoff: 4s, max_age: 1d}}",
        pick({"handler: h", "exec: [x]", "serve: [x], prefetch: 4"}),
        pick({"none", "key", "key", "strict"}), pick({1, 2, 4}), pick({1, 1, 3, 40}),
        pick({"off", "20"}));
    const std::string limit = pick({"", "", "concurrency: 2", "concurrency: 1, per_key: true",
                                    "count: 50, per: 1s", "count: 5, per: 1s, per_key: true"});
    if (!limit.empty()) keys += ", limit: l";
    yaml_ =
        one_route(keys, "{}\n  out: {}") + (limit.empty() ? "" : "limits: {l: {" + limit + "}}");
    topology_ = topology::resolve(Topology::parse(yaml_, folder_.path()));
    store_ = store::open_store(topology_);
    driver::ensure_state(*store_, {}, topology_, "r");
    restart();
  }

  void run() {
    SCOPED_TRACE(yaml_);
    for (int step = 0; step < 300 && !::testing::Test::HasFailure(); ++step) {
      inject_fault();
      advance();
    }
    for (int steps = 0; advance() && !::testing::Test::HasFailure(); ++steps)
      ASSERT_LT(steps, 200'000) << "it never ends";
    check_end();
  }

 private:
  struct Played {
    std::string key;
    Ending ending = Ending::done;
    int times = 0;  ///< That it misbehaves before it succeeds.
  };
  struct Queued {
    std::shared_ptr<core::Assignment> assignment;
    std::span<const core::Task> tasks;
  };
  static constexpr int always = 1'000'000'000;

  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return *(values.begin() + random_() % values.size());
  }
  bool one_in(unsigned count) { return random_() % count == 0; }

  void publish() {
    core::EventBatch batch;
    const unsigned keys = pick({1, 3, 30, 1000});
    for (auto count = pick({1, 5, 40, 400}); count > 0; --count) {
      Played& event =
          events_.emplace_back(Played{one_in(30) ? "" : std::to_string(random_() % keys)});
      if (one_in(25)) {
        event.ending = pick({Ending::failed, Ending::timeout, Ending::orphaned, Ending::rejected,
                             Ending::snoozed, Ending::throttled});
        const bool is_free = event.ending == Ending::snoozed || event.ending == Ending::throttled;
        event.times = event.ending == Ending::rejected || (!is_free && one_in(2)) ? always : 2;
      }
      batch.add({event.key, "", "0"});
    }
    store_->stream("s").append({.packed = batch.packed}, system::Deadline{10s});
  }

  void restart() {
    owner_.reset();
    const bool is_limited = !topology_.limits.empty();
    permits_ = is_limited ? std::make_unique<PlayedLimits>(topology_, now_)
                          : std::make_unique<core::Permits>();
    owner_.emplace(
        driver::RouteDriver::Setup{*store_, topology_, "r", *permits_, core::CrashScene{}},
        store_->route("r").try_own(), now_);
    queues_.assign(owner_->policy().workers, {});
    for (std::uint32_t slot = 0; slot < queues_.size(); ++slot) owner_->open_slot(slot);
    has_input_ = true;
  }

  void inject_fault() {
    const auto slot = static_cast<std::uint32_t>(random_() % queues_.size());
    if (one_in(40)) publish();
    if (one_in(100) && crashes_++ < 3) restart();
    if (one_in(20)) pass(pick({1ms, 60ms, 2000ms}));
    if (one_in(40)) {
      queues_[slot].clear();
      owner_->report({.slot = slot, .closed = true});
      owner_->open_slot(slot);
      has_input_ = true;
    }
    if (one_in(60)) {
      store_->route("r").post(core::encode(driver::Request{driver::Request::Kind::hurry}));
      owner_->check_inbox();
      has_input_ = true;
    }
  }

  void pass(Duration time) {
    now_.steady += time;
    now_.wall += time;
  }

  /// False if nothing is left that could ever happen.
  bool advance() {
    if (owner_->is_loaded() && owner_->drain_once()) has_input_ = true;
    if (std::exchange(has_input_, false) || now_.steady >= next_turn_) {
      turn();
      return true;
    }
    for (std::uint32_t slot = 0; slot < queues_.size(); ++slot) {
      if (!queues_[slot].empty() && !one_in(3)) work(slot);
    }
    if (has_input_ ||
        std::any_of(queues_.begin(), queues_.end(), [](auto& queue) { return !queue.empty(); }))
      return true;
    if (next_turn_ == system::no_deadline) return false;
    pass(next_turn_ - now_.steady);
    return true;
  }

  void turn() {
    auto orders = owner_->turn(now_, true);
    next_turn_ = orders.next_turn ? now_.steady + *orders.next_turn : system::no_deadline;
    for (core::Assignment& given : orders.assignments) {
      const auto assignment = std::make_shared<core::Assignment>(std::move(given));
      check_lanes_are_free(*assignment);
      const auto& tasks = assignment->tasks;
      for (auto first = tasks.begin(); first != tasks.end();) {
        const auto end =
            std::find_if(first + 1, tasks.end(), [](auto& task) { return task.opens_attempt; });
        queues_[assignment->slot].push_back({assignment, {std::exchange(first, end), end}});
      }
    }
    const core::Progress& progress = owner_->route().progress();
    const core::Counters& counters = progress.counters;
    EXPECT_EQ(counters.done + counters.dead + counters.aside + progress.open_count(),
              progress.cursor);
  }

  [[nodiscard]] std::string lane_of(core::Offset offset) const {
    const Order order = owner_->policy().order;
    return order == Order::strict ? "all" : order == Order::key ? events_.at(offset - 1).key : "";
  }

  void check_lanes_are_free(const core::Assignment& assignment) const {
    std::set<std::string> busy;
    for (const auto& queue : queues_) {
      for (const Queued& queued : queue) {
        for (const core::Task& task : queued.tasks) busy.insert(lane_of(task.offset));
      }
    }
    busy.erase("");
    for (const core::Task& task : assignment.tasks)
      EXPECT_FALSE(busy.contains(lane_of(task.offset))) << task.offset;
  }

  void work(std::uint32_t slot) {
    core::Report report{.slot = slot, .busy = pick<Duration>({10us, 1ms, 30ms})};
    auto& queue = queues_[slot];
    for (auto count = pick({1, 1, 8, 1000}); count > 0 && !queue.empty();
         --count, queue.pop_front()) {
      attempt(queue.front().tasks, report);
    }
    report.stalled = one_in(10) && !queue.empty();
    for (std::size_t i = 1; report.stalled && i < queue.size(); ++i) {
      for (const core::Task& task : queue[i].tasks) report.results.push_back({task.ticket, false});
    }
    if (report.stalled) queue.resize(1);
    pass(report.busy);
    owner_->report(std::move(report));
    has_input_ = true;
  }

  void attempt(std::span<const core::Task> tasks, core::Report& report) {
    std::shared_ptr<core::Trouble> trouble;
    for (const core::Task& task : tasks) {
      Played& event = events_.at(task.offset - 1);
      const bool is_free = event.ending == Ending::snoozed || event.ending == Ending::throttled;
      if (trouble || event.times <= 0) continue;
      --event.times;
      trouble = std::make_shared<core::Trouble>(
          core::Trouble{{.outcome = event.ending},
                        300ms,
                        is_free ? 1 : static_cast<std::uint32_t>(tasks.size())});
    }
    for (const core::Task& task : tasks) {
      const auto before = report.output.packed.size();
      if (!trouble) report.output.add({"", "", std::to_string(task.offset)});
      report.results.push_back({task.ticket, true, trouble,
                                static_cast<std::uint32_t>(report.output.packed.size() - before)});
    }
  }

  void check_end() {
    while (driver::relay(*store_, "r")) {
    }
    std::vector<int> settled(events_.size());
    std::map<std::string, core::Offset> newest;
    const auto output = store_->stream("out").read(1, SIZE_MAX, SIZE_MAX);
    for (std::string_view rest = output.packed; !rest.empty();) {
      const core::Offset offset = std::stoul(std::string{core::take_event(rest).data});
      ++settled.at(offset - 1);
      const auto before = std::exchange(newest[lane_of(offset)], offset);
      EXPECT_TRUE(lane_of(offset).empty() || before < offset) << offset << " came after " << before;
    }
    store::RouteStore& state = store_->route("r");
    for (const auto& dead : state.dead_from(0, 100'000)) {
      ++settled.at(dead.row.position - 1);
      EXPECT_GT(events_.at(dead.row.position - 1).times, 2)
          << dead.row.position << " was demoted, but could succeed";
    }
    EXPECT_THAT(settled, ::testing::Each(1));
    EXPECT_THAT(state.rows_from(0, 1), IsEmpty());
    for (const auto tempo : core::tempos) EXPECT_THAT(state.gates_by_due(tempo, 1), IsEmpty());
    EXPECT_EQ(state.progress().value().counters.retrying, 0U);
  }

  std::mt19937 random_;
  TemporaryFolder folder_;
  std::string yaml_;
  Topology topology_;
  std::unique_ptr<store::Store> store_;
  system::Moment now_;
  std::unique_ptr<core::Permits> permits_;
  std::optional<driver::RouteDriver> owner_;
  std::vector<Played> events_;
  std::vector<std::deque<Queued>> queues_;
  system::Instant next_turn_ = system::no_deadline;
  bool has_input_ = false;
  int crashes_ = 0;
};

TEST(RandomRoutes, SettleEachEventOnceAndInOrder) {
  unsigned first = 0;
  unsigned count = 60;
  if (const char* chosen = std::getenv("SPILLWAY_SEEDS"))
    std::sscanf(chosen, "%u,%u", &first, &count);
  std::vector<unsigned> seeds(count);
  std::iota(seeds.begin(), seeds.end(), first);
  if (count == 60)
    seeds.insert(seeds.end(), {719, 746, 951, 1629, 2889});  // These reach rare paths.
  for (const unsigned seed : seeds) {
    if (HasFailure()) return;
    SCOPED_TRACE(fmt::format("SPILLWAY_SEEDS={},1", seed));
    RandomRoute{seed}.run();
  }
}

}  // namespace
}  // namespace spillway::tests
