#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <random>
#include <string>

#include "system/clock.hpp"

namespace spillway::simulation {

using namespace std::chrono_literals;
using system::Instant;

/// A promise was broken. It is no std::exception, so that nothing under test can catch it.
struct Broken {
  std::string what;
};

/// Simulated time, chance, and what is due. While one exists, the process's clocks are its own, and
/// a sleep lets whatever else is due run.
class World {
 public:
  explicit World(std::uint64_t seed);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  [[nodiscard]] Instant now() const { return now_; }
  void at(Instant time, std::function<void()> action) {
    due_.emplace(std::max(time, now_), std::move(action));
  }
  void after(Duration wait, std::function<void()> action) { at(now_ + wait, std::move(action)); }
  void run_until(Instant end);

  std::uint64_t below(std::uint64_t count) { return random_() % count; }
  bool one_in(std::uint64_t count) { return below(count) == 0; }
  Duration up_to(Duration most) { return Duration{below(most.count() + 1)}; }
  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return *(values.begin() + below(values.size()));
  }

  /// Prints what happens, when a seed is replayed.
  void trace(const std::string& what) const;
  static inline bool is_tracing = false;

  /// How far the wall clock of the machine that is running is from the true time.
  Duration wall_error{};

 private:
  std::mt19937_64 random_;
  Instant now_{1000s};
  std::multimap<Instant, std::function<void()>> due_;
  std::uint64_t steps_ = 0;
};

}  // namespace spillway::simulation

#define SIMULATION_REQUIRE(condition, ...)               \
  if (!(condition)) throw spillway::simulation::Broken { \
      fmt::format(__VA_ARGS__)                           \
    }
#define SIMULATION_TRACE(world, ...) \
  if (spillway::simulation::World::is_tracing) (world).trace(fmt::format(__VA_ARGS__))
