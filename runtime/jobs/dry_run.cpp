#include "jobs/dry_run.hpp"

#include <xxhash.h>

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdlib>

#include "driver/drain.hpp"
#include "jobs/job_commands.hpp"
#include "jobs/launch.hpp"

namespace spillway::jobs {
namespace {

class ScratchFolder {
 public:
  ScratchFolder() {
    if (::mkdtemp(name_.data()) == nullptr) system::fail("cannot create " + name_);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(name_, ignored);
  }

  [[nodiscard]] std::filesystem::path path() const { return name_; }

 private:
  std::string name_ = std::filesystem::temp_directory_path() / "spillway-XXXXXX";
};

}  // namespace

DryRun dry_run(const Topology& topology, const std::string& job,
               const std::filesystem::path& keeper, system::Log& log, const std::stop_token& stop,
               const std::function<void(std::string_view)>& visit) {
  const JobSpec& spec = topology.jobs.at(job);
  const ScratchFolder scratch;
  auto settings = launch_settings(topology, job, keeper,
                                  [&](const std::string& kind, const std::string& message) {
                                    log.notice({system::wall_now(), kind, job, message});
                                  });
  settings.lock.clear();
  settings.environment["SPILLWAY_PINS"] = scratch.path() / "pins";
  process::Launcher launcher{settings};
  process::KeeperSlot slot{launcher, stop};

  const system::Wakeup wakeup;
  const std::stop_callback on_stop{stop, [&] { wakeup.signal(); }};
  const auto deadline = system::steady_now() + spec.run_timeout;
  JobCommands commands{topology, job, slot, log, wakeup, [&] {
                         if (stop.stop_requested()) throw RunFailed{"stopped by a signal"};
                         if (system::steady_now() >= deadline)
                           throw RunFailed{"it reached its run_timeout"};
                         return deadline;
                       }};
  commands.pin(scratch.path() / "pins");

  DryRun result;
  if (spec.list.empty()) return result;
  driver::Filter filter{spec.route};
  boost::unordered_flat_set<std::uint64_t> seen;
  for (std::string after;; ++result.pages) {
    const Page page = commands.list(after);
    const auto seen_before = seen.size();
    for (std::string_view rest = page.items.packed; !rest.empty();) {
      const auto item = core::take_event(rest).data;
      if (!seen.insert(XXH3_64bits(item.data(), item.size())).second) continue;
      const bool allowed = filter.allows(item);
      ++(allowed ? result.items : result.filtered);
      if (allowed) visit(item);
    }
    result.list_repeats = page.count >= spec.page;
    if (seen.size() == seen_before) return result;
    after = page.last;
  }
}

}  // namespace spillway::jobs
