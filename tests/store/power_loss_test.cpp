// Cuts the power at every sync of a mixed workload, and finishes the work from what is left.

#include <fstream>
#include <random>
#include <thread>

#include "driver/publish.hpp"
#include "driver/relay.hpp"
#include "driver/retention.hpp"
#include "driver/station.hpp"
#include "support/faulty_disk.hpp"
#include "support/support.hpp"
#include "topology/resolve.hpp"

namespace spillway::tests {
namespace {

/// One route, worked by the test. Events are numbers: one in five fails once, one in seven always.
class SteppedSite {
 public:
  explicit SteppedSite(const std::filesystem::path& folder)
      : topology_{topology::resolve(Topology::parse(
            one_route(
                "handler: h, concurrency: 1, to: out, outage_after: off, retry: {max_attempts: "
                "2, max_orphans: 9, backoff: 0s}",
                "{key: /k, retention: {keep: 0s}}\n  out: {}"),
            folder))} {
    station_.open_slot(0);
  }

  void publish(int first, int count, std::size_t padding, bool is_delayed) {
    core::EventBatch batch;
    for (int n = first; n < first + count; ++n) {
      const auto number = std::to_string(n);
      batch.add(
          {std::to_string(n % 3), number, number + std::string(n % 4 == 0 ? padding : 0, ' ')});
    }
    const auto due = is_delayed ? std::optional{Time{}} : std::nullopt;
    store_->stream("s").append({.packed = batch.packed, .due = due}, system::Deadline{10s});
  }

  /// False if there was nothing to do.
  bool step() {
    const auto orders = station_.turn({}, true);
    settled = station_.lead()->route().progress().counters.done;
    for (const core::Assignment& assignment : orders.work.assignments) work_on(assignment);
    const bool has_read = station_.lead()->drain_once();
    return has_read || orders.next_turn || !orders.work.assignments.empty();
  }

  void do_chores() {
    driver::release_all_due(store_->stream("s"), topology_.streams.at("s"));
    driver::relay_all(*store_, "r");
    driver::trim_settled(*store_, topology_, "s", system::wall_now());
  }

  /// How many times each event is in the output, or a dead letter.
  std::map<int, int> finish() {
    for (do_chores(); step();) {
    }
    do_chores();
    std::map<int, int> found;
    const auto output = store_->stream("out").read(1, SIZE_MAX, SIZE_MAX);
    for (std::string_view rest = output.packed; !rest.empty();) {
      ++found[std::stoi(std::string{core::take_event(rest).data})];
    }
    for (const auto& dead : store_->route("r").dead_from(0, 1000))
      ++found[std::stoi(dead.row.data)];
    return found;
  }

  std::uint64_t done_in_store() {
    return store_->route("r").progress().value_or(core::Progress{}).counters.done;
  }

  std::uint64_t settled = 0;

 private:
  void work_on(const core::Assignment& assignment) {
    core::Report report;
    for (const core::Task& task : assignment.tasks) {
      const int n = std::stoi(std::string{task.data});
      core::Result& result = report.results.emplace_back(core::Result{task.ticket});
      if (n % 7 == 0 || (n % 5 == 0 && task.attempt == 1)) {
        result.trouble =
            std::make_shared<core::Trouble>(core::Trouble{{.outcome = Ending::failed}});
        continue;
      }
      const auto before = report.output.packed.size();
      report.output.add({.data = task.data});
      result.output_size = report.output.packed.size() - before;
    }
    station_.report(std::move(report));
  }

  Topology topology_;
  std::unique_ptr<store::Store> store_ = store::open_store(topology_);
  driver::SharedLimits limits_{*store_, [](const std::string&) {}};
  driver::Station station_{{*store_, topology_, "r", limits_, {}, 1}};
};

/// Some of the sectors that were written and not synced have reached the disk, in no order.
FaultyDisk::Image with_stray_sectors(FaultyDisk::Image image, std::mt19937& random) {
  constexpr std::size_t sector = 512;
  for (auto& [file, bytes] : image) {
    const std::string written = FaultyDisk::content_of(file);
    for (std::size_t at = 0; at < written.size(); at += sector) {
      if (random() % 8 == 0) continue;
      const auto part = written.substr(at, sector);
      bytes.resize(std::max(bytes.size(), at + part.size()));
      bytes.replace(at, part.size(), part);
    }
  }
  return image;
}

void lay_out(const FaultyDisk::Image& image, const std::filesystem::path& from,
             const std::filesystem::path& to) {
  for (const auto& [file, bytes] : image) {
    const auto copy = to / file.lexically_relative(from);
    create_directories(copy.parent_path());
    std::ofstream{copy} << bytes;
  }
}

std::unique_ptr<store::Store> store_in(const std::filesystem::path& folder) {
  return store::open_store(topology::resolve(Topology::parse("streams: {s: {}}", folder)));
}

TEST(PowerLoss, LosesNothingWhileTheLogIsCopiedBesideAWriter) {
  const TemporaryFolder folder;
  FaultyDisk disk;
  const auto event = [](std::uint64_t n) {
    return std::string(1'100'000, static_cast<char>('a' + n));
  };
  std::atomic<std::uint64_t> acknowledged = 0;
  std::atomic<int> cuts_in_a_copy = 0;
  disk.at_sync = [&, writer = std::this_thread::get_id()](const FaultyDisk::Image& synced) {
    const std::uint64_t wanted = acknowledged;
    const TemporaryFolder copy;
    lay_out(synced, folder.path(), copy.path());
    const auto survivor = store_in(copy.path());
    for (std::uint64_t n = 0; n < wanted; ++n)
      ASSERT_TRUE(survivor->stream("s").unreadable_after(n).at(0).data == event(n)) << n;
    cuts_in_a_copy += std::this_thread::get_id() == writer ? 0 : 1;
  };
  for (const auto store = store_in(folder.path()); acknowledged < 20; ++acknowledged) {
    // However large, such a line is kept in the database.
    store->stream("s").append({.unreadable = {{.data = event(acknowledged)}}},
                              system::Deadline{60s});
  }
  EXPECT_GT(cuts_in_a_copy, 0);
}

TEST(PowerLoss, LosesNothingAsSegmentsAreFilledAndRemoved) {
  const TemporaryFolder folder;
  FaultyDisk disk;
  const auto event = [](std::uint64_t n) {
    return std::string(3'000'000, static_cast<char>('a' + n));
  };
  core::Offset acknowledged = 0;
  disk.at_sync = [&](const FaultyDisk::Image& synced) {
    const TemporaryFolder copy;
    lay_out(synced, folder.path(), copy.path());
    const auto found = store_in(copy.path())->stream("s").read(1, SIZE_MAX, SIZE_MAX);
    ASSERT_GE(found.bounds.last, acknowledged);
    std::string_view rest = found.packed;
    for (auto n = found.bounds.first; n <= found.bounds.last; ++n)
      ASSERT_TRUE(core::take_event(rest).data == event(n)) << n;
  };
  for (const auto store = store_in(folder.path()); acknowledged < 8;) {
    core::EventBatch batch;
    batch.add({.data = event(acknowledged + 1)});
    acknowledged = store->stream("s").append({.packed = batch.packed}, system::Deadline{60s}).first;
    store->stream("s").trim_before(acknowledged - 1);
  }
  EXPECT_FALSE(exists(folder.path() / "spillway.data/streams/s.events/4"));
}

TEST(PowerLoss, LosesNothingAcknowledgedAtAnySync) {
  const TemporaryFolder folder;
  FaultyDisk disk;
  std::mt19937 random{1};
  int acknowledged = 0;
  int cuts = 0;
  std::optional<SteppedSite> site;
  const auto recover_from = [&](const FaultyDisk::Image& image) {
    const TemporaryFolder copy;
    lay_out(image, folder.path(), copy.path());
    SteppedSite survivor{copy.path()};
    EXPECT_GE(survivor.done_in_store(), site ? site->settled : 0) << "at cut " << cuts;
    auto found = survivor.finish();
    for (int n = 0; n < acknowledged; ++n)
      ASSERT_EQ(found[n], 1) << "event " << n << " at cut " << cuts;
    ++cuts;
  };
  disk.at_sync = [&](const FaultyDisk::Image& synced) {
    recover_from(synced);
    recover_from(with_stray_sectors(synced, random));
  };
  for (int round = 0; round < 10 && !HasFailure(); ++round) {
    // Closing a store moves its logs into its files.
    if (round % 4 == 0) site.emplace(folder.path());
    site->publish(acknowledged, 8, round % 4 == 3 ? 5000 : 70'000, round % 3 == 1);
    acknowledged += 8;
    for (int steps = 0; steps < 6; ++steps) site->step();
    site->do_chores();
  }
  site.reset();
  EXPECT_GT(cuts, 400);
}

}  // namespace
}  // namespace spillway::tests
