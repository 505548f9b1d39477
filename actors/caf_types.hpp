#pragma once

#include <caf/actor_cast.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/send.hpp>
#include <caf/typed_actor.hpp>

#include <mutex>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#include "system/clock.hpp"

// With caf_shell.hpp, all the spellings that belong to one version of CAF.

/// Lets a plain struct travel between the actors of one process. Use it outside any namespace.
#define SPILLWAY_MESSAGE(type) CAF_ALLOW_UNSAFE_MESSAGE_TYPE(spillway::type)

namespace spillway::actors {

/// A time that the actor asked for has come. It may also come early.
struct Tick {};
/// Finish and exit. Running attempts have until the deadline.
struct Stop {
  system::Instant deadline;
};
/// Throw, as a fault would.
struct Crash {};

/// The messages that one kind of actor takes, besides the three that all do.
template <class... Messages>
struct Interface {
  using Handle = caf::typed_actor<caf::reacts_to<Tick>, caf::reacts_to<Stop>, caf::reacts_to<Crash>,
                                  caf::reacts_to<Messages>...>;
};

using AnyActor = Interface<>::Handle;

/// The packaged CAF is not instrumented, so ThreadSanitizer must be told what its mailboxes order.
inline void note_hand_over([[maybe_unused]] caf::abstract_actor* actor) {
#ifdef __SANITIZE_THREAD__
  __tsan_release(actor);
#endif
}
inline void note_take_over([[maybe_unused]] caf::abstract_actor* actor) {
#ifdef __SANITIZE_THREAD__
  __tsan_acquire(actor);
#endif
}

/// A message to an actor that has exited, or to none, is dropped.
template <class Handle, class Message>
void send(const Handle& actor, Message message) {
  if (!actor) return;
  note_hand_over(caf::actor_cast<caf::abstract_actor*>(actor));
  caf::anon_send(actor, std::move(message));
}

/// Where to find an actor across its restarts. Thread-safe.
template <class Kind>
class Address {
 public:
  using Handle = typename Kind::Handle;

  void set(Handle actor) {
    const std::lock_guard lock{mutex_};
    std::swap(actor_, actor);
  }

  [[nodiscard]] Handle get() const {
    const std::lock_guard lock{mutex_};
    return actor_;
  }

 private:
  mutable std::mutex mutex_;
  Handle actor_;
};

}  // namespace spillway::actors

SPILLWAY_MESSAGE(actors::Tick)
SPILLWAY_MESSAGE(actors::Stop)
SPILLWAY_MESSAGE(actors::Crash)
