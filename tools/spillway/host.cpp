#include "tools/spillway/host.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace spillway::tools {
namespace {

/// Children inherit the limit, and old programs break on a high one, so it is raised only at need.
void allow_enough_descriptors(const Topology& topology) {
  rlim_t needed = 128 + topology.streams.size() * 16;
  for (const auto& [name, route] : topology.routes) needed += 2 + rlim_t{route.concurrency} * 9;
  for (const auto& [name, job] : topology.jobs) needed += 32 + rlim_t{job.route.concurrency} * 9;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::clamp(needed, limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Host::Host(const Topology& topology, RuntimeOptions options, std::optional<Duration> lifetime) {
  allow_enough_descriptors(topology);
  signals_.emplace(Signals::Options{.lifetime = lifetime, .on_second = [this] {
                                      if (Runtime* runtime = reachable_)
                                        runtime->stop(Duration::zero());
                                    }});
  reachable_ = &runtime_.emplace(topology, std::move(options));
}

Host::~Host() {
  runtime_->stop();
  signals_.reset();
}

}  // namespace spillway::tools
