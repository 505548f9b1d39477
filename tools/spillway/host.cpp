#include "tools/spillway/host.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "common/program.hpp"

namespace spillway::tools {
namespace {

/// From 6.17, Linux sizes a process's table of sleeping threads by its cores. Hundreds of routes
/// would share a few slots, and each wake-up would search them. Earlier kernels ignore this.
void make_room_for_sleepers() {
  constexpr int futex_hash = 78;
  constexpr unsigned long set_slots = 1, slots = 2048;
  ::prctl(futex_hash, set_slots, slots, 0UL, 0UL);
}

}  // namespace

Host::Host(const Topology& topology, RuntimeOptions options, std::optional<Duration> lifetime) {
  become_owner_of_data(topology);
  allow_enough_descriptors(topology);
  make_room_for_sleepers();
  const auto end_grace = [this] {
    if (Runtime* runtime = reachable_) runtime->stop(Duration::zero());
  };
  const std::function<void()> reload = [this] {
    try {
      if (Runtime* runtime = reachable_) runtime->reload();
    } catch (const std::exception&) {
      return;  // A notice has said why.
    }
  };
  if (options.load_topology) {
    options.load_topology = [load = std::move(options.load_topology)] {
      Topology loaded = load();
      allow_enough_descriptors(loaded);
      return loaded;
    };
  }
  signals_.emplace(Signals::Options{lifetime, end_grace, options.load_topology ? reload : nullptr});
  reachable_ = &runtime_.emplace(topology, std::move(options));
}

Host::~Host() {
  runtime_->stop();
  signals_.reset();
}

}  // namespace spillway::tools
