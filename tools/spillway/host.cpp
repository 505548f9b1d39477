#include "tools/spillway/host.hpp"

#include <algorithm>

#include "common/program.hpp"

namespace spillway::tools {
Host::Host(const Topology& topology, RuntimeOptions options, std::optional<Duration> lifetime) {
  become_owner_of_data(topology);
  allow_enough_descriptors(topology);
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
