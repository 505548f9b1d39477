#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "actors/caf_types.hpp"
#include "inspect/live_status.hpp"
#include "system/guarded.hpp"
#include "system/log.hpp"

namespace spillway::actors {

using system::Guarded;

/// What can be seen of one actor across its restarts, without sending it a message.
struct Probe {
  Guarded<ActorStats> stats;
  std::atomic<std::uint64_t> messages = 0;
  std::atomic<std::uint64_t> mailbox = 0;
  std::atomic<int> pid = 0;
  std::atomic<bool> has_worked = false;  ///< Since its last start.
  std::atomic<bool> is_alive = false;
  std::atomic<bool> has_failed = false;
  Address<Interface<>> actor;
  /// Adds what only the actor's own state knows, while there is one.
  Guarded<std::function<void(ActorStats&, inspect::LiveStatus&)>> describe;
};

/// What a runtime's actors share outside their messages: probes, bells and notices. Thread-safe.
class Board {
 public:
  explicit Board(system::Log& log) : log_{log} {}

  /// The same one for as long as the path is in use.
  std::shared_ptr<Probe> probe(const std::string& path, const std::string& kind,
                               const std::string& route);
  std::shared_ptr<Probe> find(const std::string& path);
  /// Forgets an actor and those below it.
  void remove(const std::string& path);
  /// Lets go of every actor, which must happen before their system ends.
  void release_actors();
  void describe(inspect::LiveStatus& status);
  std::set<std::string> routes_waiting_for_store();

  store::Hold listen(const std::string& topic, std::function<void()> rung);
  /// Within this process.
  void ring(const std::string& topic);

  /// Logs it now, and leaves it to the clerk to store and to pass on.
  void notice(const std::string& kind, const std::string& route, const std::string& message);
  /// The same, for one that a commit has stored.
  void announce(const Notice& notice);
  std::vector<Notice> take_unannounced();
  std::vector<Notice> unsaved();
  void forget_saved(std::size_t count);

  /// Wakes whoever waits for the runtime to become idle or to stop.
  void changed();
  /// Returns the count of changes, once it differs from `seen` or the time is up.
  std::uint64_t wait_for_change(std::uint64_t seen, Duration most);

  std::atomic<int> live_actors = 0;

 private:
  void pass_on(const Notice& notice, bool is_saved);

  system::Log& log_;
  Guarded<std::map<std::string, std::shared_ptr<Probe>>> probes_;
  Guarded<std::multimap<std::string, std::function<void()>>> listeners_;
  Guarded<std::vector<Notice>> unannounced_;
  Guarded<std::deque<Notice>> unsaved_;

  std::mutex change_mutex_;
  std::condition_variable change_;
  std::uint64_t changes_ = 0;
};

inline constexpr const char* notices_topic = "notices";

}  // namespace spillway::actors
