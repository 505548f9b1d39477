#pragma once

#include <functional>

#include "driver/route_driver.hpp"

namespace spillway::driver {

using TellNotice = std::function<void(const Notice&)>;

/// A command's brief ownership of a route that no runtime owns. It starts no worker.
class Visit {
 public:
  Visit(store::Store& store, const Topology& topology, const std::string& route,
        std::unique_ptr<store::Ownership> ownership, TellNotice tell);

  /// Takes turns until nothing more can be done at once, or there is an assignment.
  std::vector<core::Assignment> settle(bool may_start = false);

  [[nodiscard]] RouteDriver& driver() { return driver_; }

 private:
  store::Store& store_;
  core::Permits no_limits_;
  RouteDriver driver_;
  TellNotice tell_;
};

/// Has the route's owner apply a request, or applies it itself if there is none. Throws StoreBusy,
/// with the request withdrawn, if the owner shows no sign of life before the deadline.
Reply send_request(store::Store& store, const Topology& topology, const std::string& route,
                   const Request& request, const store::Patience& patience);

/// Deletes a route's state. Returns what it was.
core::Progress forget_route(store::Store& store, const std::string& route);

}  // namespace spillway::driver
