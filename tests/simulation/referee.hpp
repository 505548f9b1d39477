#pragma once

#include <deque>
#include <list>

#include "core/policy.hpp"
#include "simulation/memory_data.hpp"
#include "simulation/scenario.hpp"

namespace spillway::simulation {

/// Knows what truly happened to each event, and throws Broken when a promise is.
class Referee {
 public:
  /// An attempt, for as long as its process lives.
  struct Run {
    std::string route;
    std::vector<std::size_t> events;
    Instant began;
    Instant ends;
  };
  using RunHandle = std::list<Run>::iterator;

  Referee(World& world, const Scenario& scenario, MemoryData& data);

  /// Returns the event's data.
  std::string add_event(Fate fate, bool is_item);
  [[nodiscard]] static std::size_t number_in(std::string_view data);
  [[nodiscard]] const Fate& fate_of(std::size_t event) const { return events_.at(event).fate; }
  [[nodiscard]] std::string data_of(std::size_t event) const;
  /// The job's items that no attempt has dealt with.
  [[nodiscard]] std::vector<std::size_t> items_left() const;

  /// A node's workers were given it.
  void granted(const std::string& route, std::size_t event);
  RunHandle began(const std::string& route, std::vector<std::size_t> events, Instant ends);
  void ended(RunHandle run);
  /// What the event does on this attempt.
  Fate::Kind act(const std::string& route, std::size_t event);
  /// An attempt has ended in a way that only this event can be blamed for.
  void blame(const std::string& route, std::size_t event, Ending ending);
  void succeeded(const std::string& route, std::size_t event);
  /// Something has died, and no event was the cause.
  void note_accident() { ++accidents_; }

  void check_commit(const std::string& route, const store::Commit& commit);
  /// No worker may idle for long while an event could start.
  void check_nothing_is_dammed();
  [[nodiscard]] bool is_all_settled() const;
  void check_end();

 private:
  struct Record {
    int misbehaved = 0;
    std::uint32_t failures = 0;
    std::uint32_t deaths = 0;
    std::uint32_t successes = 0;
    std::uint32_t demotions = 0;
    bool was_rejected = false;
    bool was_snoozed = false;
    std::optional<Instant> first_start;
    Duration held{};  ///< Running, or waiting while its route did nothing else.
  };
  struct Event {
    Fate fate;
    bool is_item = false;
    Instant published;
    std::map<std::string, Record> on;
  };
  struct RouteView {
    core::Policy policy;
    std::size_t running = 0;
    Instant idle_since;
    Duration idle{};
    bool had_outage = false;
    Instant throttled_until;
    std::map<std::uint64_t, Time> handed;  ///< By delivery.
  };

  [[nodiscard]] std::string lane_of(const RouteView& route, std::size_t event) const;
  [[nodiscard]] bool is_for(const std::string& route, const Event& event) const;
  void check_concurrency(const Run& run) const;
  void count_lapses(RouteView& route, const core::Progress& progress);
  void check_demotion(RouteView& route, const core::DeadRow& dead);
  void check_route_end(const std::string& name, RouteView& route);
  [[nodiscard]] std::vector<std::size_t> events_in(const std::string& stream) const;

  World& world_;
  const Scenario& scenario_;
  MemoryData& data_;
  std::vector<Event> events_;  ///< A job's items, and then the stream's events in order.
  std::size_t item_count_ = 0;
  std::map<std::string, RouteView> routes_;
  std::list<Run> runs_;
  std::map<std::string, std::deque<Instant>> grants_;  ///< By a rate's key.
  std::uint32_t accidents_ = 0;
};

}  // namespace spillway::simulation
