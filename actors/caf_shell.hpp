#pragma once

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/logger.hpp>
#include <caf/typed_event_based_actor.hpp>

#include <optional>
#include <set>

#include "actors/context.hpp"

namespace spillway::actors {

/// What an actor's state may ask of the actor that it lives in.
template <class Kind>
class Self {
 public:
  virtual ~Self() = default;

  virtual typename Kind::Handle handle() = 0;
  virtual void tick_at(system::Instant time) = 0;
  /// With an error, its supervisor restarts it.
  virtual void exit(std::optional<std::string> error = std::nullopt) = 0;
  virtual Context& context() = 0;
  virtual const std::shared_ptr<Probe>& probe() = 0;

  void tick_in(Duration wait) { tick_at(system::steady_now() + wait); }

  /// The actor gets `message` whenever the topic is rung, for as long as it keeps the result.
  template <class Message>
  store::Hold listen(const std::string& topic, Message message) {
    return context().board.listen(topic, [actor = handle(), message] { send(actor, message); });
  }
};

/// Has `watcher` sent `message` once `actor` has exited and its state is destroyed.
template <class Handle, class Message>
void on_exit_of(const AnyActor& actor, Handle watcher, Message message) {
  caf::actor_cast<caf::abstract_actor*>(actor)->attach_functor(
      [watcher = std::move(watcher), message = std::move(message)] { send(watcher, message); });
}

template <class State, class Kind = typename State::Kind>
class Shell;

/// The typed CAF actor around a plain state class, which has `on(message)` for each message.
template <class State, class... Messages>
class Shell<State, Interface<Messages...>> : public Interface<Messages...>::Handle::base,
                                             public Self<Interface<Messages...>> {
 public:
  using Kind = Interface<Messages...>;
  using Base = typename Kind::Handle::base;
  using Make = std::function<std::unique_ptr<State>(Self<Kind>&)>;

  Shell(caf::actor_config& config, Context* context, std::shared_ptr<Probe> probe, Make make)
      : Base{config}, context_{*context}, probe_{std::move(probe)}, make_{std::move(make)} {
    probe_->is_alive = true;
    ++context_.board.live_actors;
    note_hand_over(this);
  }

  typename Kind::Handle handle() override { return typename Kind::Handle{this}; }
  Context& context() override { return context_; }
  const std::shared_ptr<Probe>& probe() override { return probe_; }

  // A timer cannot be cancelled, so none is set while an earlier one is pending, and none is longer
  // than an idle steward's rest.
  void tick_at(system::Instant time) override {
    if (!ticks_.empty() && *ticks_.begin() <= time) return;
    const auto now = system::steady_now();
    const auto wait = std::min<Duration>(time - now, std::chrono::minutes{2});
    ticks_.insert(now + wait);
    if (wait <= Duration::zero()) return actors::send(handle(), Tick{});
    this->delayed_anon_send(handle(), wait, Tick{});
  }

  void exit(std::optional<std::string> error) override {
    if (error) record(*error);
    this->quit();
  }

 private:
  typename Base::behavior_type make_behavior() override {
    note_take_over(this);
    // CAF would print an exception, and keep nothing of its text.
    this->set_exception_handler([this](std::exception_ptr& thrown) -> caf::error {
      try {
        std::rethrow_exception(thrown);
      } catch (const std::exception& error) {
        record(error.what());
      } catch (...) {
        record("it threw something that is no std::exception");
      }
      return caf::sec::runtime_error;
    });
    state_ = std::exchange(make_, {})(*this);
    note_hand_over(this);
    return {[this](Tick& tick) {
              note_take_over(this);
              ticks_.erase(ticks_.begin(), ticks_.upper_bound(system::steady_now()));
              deliver(tick);
            },
            [this](Stop& stop) { deliver(stop); },
            [](Crash&) -> void { throw std::runtime_error{"crashed on request"}; },
            [this](Messages& message) { deliver(message); }...};
  }

  template <class Message>
  void deliver(Message& message) {
    note_take_over(this);
    probe_->messages.fetch_add(1, std::memory_order_relaxed);
    probe_->mailbox.store(this->mailbox().size(), std::memory_order_relaxed);
    state_->on(std::move(message));
    note_hand_over(this);
  }

  void record(const std::string& error) {
    probe_->stats.with([&](ActorStats& stats) { stats.last_error = error; });
    probe_->has_failed = true;
  }

  void on_exit() override {
    note_take_over(this);
    probe_->describe.set({});
    state_.reset();
    probe_->is_alive = false;
    --context_.board.live_actors;
    context_.board.changed();
  }

  Context& context_;
  std::shared_ptr<Probe> probe_;
  Make make_;
  std::unique_ptr<State> state_;
  std::set<system::Instant> ticks_;
};

/// Starts an actor whose state is `State{self, arguments...}`. One whose state says that it
/// `blocks`, on the store, gets a thread of its own.
template <class State, class... Arguments>
typename State::Kind::Handle spawn(Context& context, const std::shared_ptr<Probe>& probe,
                                   Arguments... arguments) {
  const typename Shell<State>::Make make = [arguments...](Self<typename State::Kind>& self) {
    return std::make_unique<State>(self, arguments...);
  };
  constexpr auto options = State::blocks ? caf::detached : caf::no_spawn_options;
  try {
    return context.system.spawn<Shell<State>, options>(&context, probe, make);
  } catch (const std::system_error&) {
    // With no thread to be had, CAF keeps the actor, and would wait for it for ever.
    probe->is_alive = false;
    --context.board.live_actors;
    context.has_lost_an_actor = true;
    throw;
  }
}

/// An actor system that sleeps when it has no work.
class ActorSystem {
 public:
  caf::actor_system& get() { return system_; }

  /// A thread that makes a system or spawns in it keeps its logger alive, and no other thread can
  /// destroy the system until it lets go.
  static void let_go_on_this_thread() { caf::logger::set_current_actor_system(nullptr); }

 private:
  struct Config : caf::actor_system_config {
    Config() {
      set("scheduler.policy", caf::atom("sharing"));
      set("scheduler.max-threads", 2);
    }
  };

  Config config_;
  caf::actor_system system_{config_};
};

}  // namespace spillway::actors
