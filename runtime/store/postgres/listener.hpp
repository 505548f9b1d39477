#pragma once

#include <thread>

#include "store/postgres/pool.hpp"
#include "system/fd.hpp"

namespace spillway::store::postgres {

/// Passes on the rings for all nodes and for one, on a thread and a connection of its own.
class Listener {
 public:
  /// Rung when nodes come or go, and whenever rings may have been lost.
  static constexpr std::string_view fleet_topic = "fleet";

  Listener(Pool& pool, std::string node, Rung rung)
      : pool_{pool}, node_{std::move(node)}, rung_{std::move(rung)} {}

 private:
  void run(const std::stop_token& stop);
  void listen(const std::stop_token& stop);

  Pool& pool_;
  std::string node_;
  Rung rung_;
  system::Wakeup wakeup_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace spillway::store::postgres
