#pragma once

#include <atomic>
#include <optional>

#include "common/signals.hpp"
#include "spillway/runtime.hpp"

namespace spillway::tools {

/// A runtime in this process, with the signals that stop it. A second signal ends the grace,
/// and SIGHUP reloads, if the options say how.
class Host {
 public:
  Host(const Topology& topology, RuntimeOptions options, std::optional<Duration> lifetime);
  ~Host();

  [[nodiscard]] Runtime& runtime() { return *runtime_; }
  [[nodiscard]] const Signals& signals() const { return *signals_; }

 private:
  std::atomic<Runtime*> reachable_ = nullptr;
  std::optional<Signals> signals_;
  std::optional<Runtime> runtime_;
};

}  // namespace spillway::tools
