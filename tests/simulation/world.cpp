#include "simulation/world.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace spillway::simulation {
namespace {

World* current = nullptr;
constexpr Duration wall_at_start = 1'800'000'000s;

}  // namespace

World::World(std::uint64_t seed) : random_{seed} { current = this; }
World::~World() { current = nullptr; }

void World::run_until(Instant end) {
  const Duration callers = wall_error;
  while (!due_.empty() && due_.begin()->first <= end) {
    auto next = due_.extract(due_.begin());
    now_ = std::max(now_, next.key());
    SIMULATION_REQUIRE(++steps_ < 1'000'000, "it spins without end");
    wall_error = {};
    next.mapped()();
  }
  now_ = std::max(now_, end);
  wall_error = callers;
}

void World::trace(const std::string& what) const {
  fmt::print("{:12.6f} {}\n", std::chrono::duration<double>{now_.time_since_epoch()}.count(), what);
}

}  // namespace spillway::simulation

// These take the place of the C library's, so the code under test needs no hook.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  using namespace spillway::simulation;
  if (current == nullptr) return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  auto since = current->now().time_since_epoch();
  if (clock == CLOCK_REALTIME) since += wall_at_start + current->wall_error;
  *time = {since.count() / 1'000'000, since.count() % 1'000'000 * 1000};
  return 0;
}

extern "C" int nanosleep(const timespec* wait, timespec* left) {
  using namespace spillway::simulation;
  if (current == nullptr) return static_cast<int>(::syscall(SYS_nanosleep, wait, left));
  current->run_until(current->now() + 1s * wait->tv_sec + 1us * (wait->tv_nsec / 1000));
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
