#include "tools/spillway/host.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "common/program.hpp"

namespace spillway::tools {
namespace {

/// Children inherit the limit, and old programs break on a high one, so it is raised only at need.
void allow_enough_descriptors(const Topology& topology) {
  rlim_t needed = (topology.http.empty() ? 128 : 700) + topology.streams.size() * 16;
  for (const auto& [name, route] : topology.routes) needed += 2 + rlim_t{route.concurrency} * 9;
  for (const auto& [name, job] : topology.jobs) needed += 32 + rlim_t{job.route.concurrency} * 9;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::clamp(needed, limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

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
