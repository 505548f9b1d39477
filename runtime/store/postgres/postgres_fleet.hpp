#pragma once

#include <atomic>
#include <thread>

#include "store/postgres/lease_clock.hpp"
#include "store/postgres/postgres_route.hpp"
#include "system/lock_file.hpp"

namespace spillway::store::postgres {

/// One node among many. Once it has joined, a thread with a connection of its own keeps its lease.
class PostgresFleet final : public Fleet {
 public:
  PostgresFleet(const Topology& topology, Owners& owners);

  [[nodiscard]] bool is_shared() const override { return true; }
  Hold join(const std::string& remark, Rung rung, Tell tell) override;
  void announce_leaving() override;
  Standing standing() override;
  int fence() override { return clock_.fd(); }

  std::vector<Node> nodes() override;
  void put_status(const std::string& body) override;
  bool is_status_wanted() override { return is_status_wanted_.exchange(false); }
  std::unique_ptr<Ownership> try_to_lead(const std::string& route,
                                         const std::string& team) override;
  std::vector<Mail> exchange(const Exchange& exchange) override;

  /// Another node has come or gone, or rings may have been lost.
  void renew_soon() { wakeup_.signal(); }

 private:
  [[nodiscard]] std::filesystem::path lock_path_of(const std::string& node) const;
  void begin_session();
  /// False if the session has ended.
  bool renew();
  void keep_lease(const std::stop_token& stop);
  void watch_clock();
  void leave() noexcept;

  const std::string node_;
  const Duration lease_;
  const std::filesystem::path folder_;
  Owners& owners_;
  Pool& pool_ = owners_.pool();
  LeaseClock clock_{lease_};
  Pool own_pool_;
  system::Wakeup wakeup_;
  std::atomic<bool> is_leaving_ = false;
  std::atomic<bool> is_status_wanted_ = true;

  std::mutex mutex_;
  Standing standing_{.roster = std::make_shared<core::Roster>()};

  // For `join`, and then for the thread.
  std::optional<system::LockFile> lock_;
  std::string home_;
  std::string description_;
  Rung rung_;
  Tell tell_;
  std::uint64_t lapses_told_ = 0;
  system::Instant judges_from_;
  std::jthread thread_;
};

}  // namespace spillway::store::postgres
