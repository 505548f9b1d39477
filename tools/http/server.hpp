#pragma once

#include <memory>

#include "tools/http/exchange.hpp"
#include "topology/resolve.hpp"

namespace spillway::http {

/// HTTP/1.1 on one thread of its own. Headers, bodies, connections and every wait are bounded.
class Server {
 public:
  /// Throws Error if it cannot listen.
  Server(const topology::Address& address, Router router);
  /// Every Respond that it has given out must be gone by then.
  ~Server();

  /// Takes no more requests, and gives those in hand a moment to be answered.
  void stop();

  /// With the port that it really has.
  [[nodiscard]] std::string url() const;

 private:
  struct Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace spillway::http
