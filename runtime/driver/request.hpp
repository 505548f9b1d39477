#pragma once

#include <string>

#include "core/codec.hpp"
#include "core/position.hpp"

namespace spillway::driver {

/// A person's command to a route. It waits in the route's inbox for whoever owns the route.
struct Request {
  enum class Kind : std::uint8_t {
    retry_dead,
    drop_dead,
    pause,
    resume,
    seek,
    abandon,  ///< Ends a job's run: what is retrying is demoted, and the rest is skipped.
    hurry,    ///< Ends every backoff and snooze.
    demote,   ///< Makes the event at `target` a dead letter.
  };

  Kind kind = Kind::pause;
  DeadFilter filter;
  core::Offset target = 0;
};
inline auto members(Request& r) { return std::tie(r.kind, r.filter, r.target); }

struct Reply {
  std::uint64_t count = 0;  ///< Of dead letters.
  std::uint64_t skipped = 0;
  std::uint64_t replayed = 0;
  core::Offset target = 0;
};
inline auto members(Reply& r) { return std::tie(r.count, r.skipped, r.replayed, r.target); }

}  // namespace spillway::driver
