#pragma once

#include <optional>

#include "driver/visit.hpp"

namespace spillway::driver {

/// The worker of a pull route: an outside consumer holds each delivery, under one id, until it is
/// acknowledged or its budget is spent. All its state is stored, so any process may be next.
class Pull {
 public:
  /// Owns the route until it is destroyed. Throws StoreBusy if it cannot.
  Pull(store::Store& store, const Topology& topology, const std::string& route, TellNotice tell);

  struct Handout {
    std::uint64_t delivery = 0;
    std::uint32_t attempt = 0;
    core::Assignment events;
  };
  /// One that has lapsed, or else a new one if the route has room and an event.
  std::optional<Handout> next();

  /// Splits or demotes the deliveries that have lapsed for the last time.
  void expire();

  enum class Answer : std::uint8_t { accepted, closed, unknown };
  /// With `error`, its events have failed.
  Answer acknowledge(std::uint64_t id, const std::optional<std::string>& error);
  Answer extend(std::uint64_t id, Duration by);

  /// How long until a delivery lapses or a retry is due.
  [[nodiscard]] std::optional<Duration> next_change();
  [[nodiscard]] const core::Progress& progress() { return route().progress(); }

 private:
  core::Route& route() { return visit_.driver().route(); }
  [[nodiscard]] core::Now now() { return visit_.driver().clock({}); }
  core::Delivery* find(std::uint64_t id);
  [[nodiscard]] Answer answer_for_missing(std::uint64_t id);
  Attempt attempt_of(const core::Delivery& delivery, Ending ending, std::string error);
  Attempt lapse_of(const core::Delivery& delivery);
  bool is_spent(const core::Delivery& delivery);
  void close(std::uint64_t id, std::optional<Attempt> failure);
  Handout hand_out(core::Delivery& delivery);

  Visit visit_;
  const core::Policy& policy_;
};

}  // namespace spillway::driver
