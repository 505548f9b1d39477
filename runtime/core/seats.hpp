#pragma once

#include <map>
#include <utility>

#include "core/mail.hpp"
#include "core/route.hpp"

namespace spillway::core {

/// Seats the workers of many nodes at one route, which sees them all as its own slots.
class Seats {
 public:
  /// `crash` is what is known of a death beyond this route's claims; see CrashScene.
  explicit Seats(const CrashScene& crash) : crash_{crash} {}

  /// For a route that was just built from its stored state.
  void begin(Route& route, Now now);
  /// Ignores one that it has applied before, and one whose seat is gone.
  void hear(Route& route, const Bulletin& bulletin, Now now);
  /// Takes back the claims of sessions that have ended.
  void check(Route& route, const Roster& roster, Now now);
  /// For the next deaths.
  void expect(const CrashScene& crash) { crash_ = crash; }

  /// Takes what is for one seat out of what the route has ordered.
  static Dispatch take_share(const Seat& seat, Dispatch& all);

 private:
  void admit(Route& route, const Bulletin& first, Now now);
  void unseat(Route& route, const std::function<bool(const Seat&)>& is_gone, Now now);
  void orphan(Route& route, const std::function<bool(std::uint32_t)>& is_lost,
              const std::string& left_by, Now now) const;
  void open(Route& route, const Seat& seat);

  CrashScene crash_;
  Roster roster_;
  /// By a seat's first slot. Not stored: a new lead gives work only to nodes that it has heard.
  std::map<std::uint32_t, std::vector<std::uint32_t>> open_;
};

}  // namespace spillway::core
