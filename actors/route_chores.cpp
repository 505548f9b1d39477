#include "actors/children.hpp"
#include "actors/chore.hpp"
#include "driver/pull.hpp"
#include "driver/relay.hpp"

namespace spillway::actors {
namespace {

using namespace std::chrono_literals;

class Relay final : public Chore {
 public:
  Relay(Context& context, std::string route) : context_{context}, route_{std::move(route)} {}

  Wait step() override {
    if (driver::relay(context_.store, route_)) return 0s;
    context_.board.changed();
    return std::nullopt;
  }

  void finish() override {
    for (const system::Deadline deadline{1s}; !deadline.passed() && step();) {
    }
  }

 private:
  Context& context_;
  std::string route_;
};

class PullMinder final : public Chore {
 public:
  PullMinder(Context& context, Wiring wiring) : context_{context}, wiring_{std::move(wiring)} {}

  Wait step() override {
    const auto progress = context_.store.route(wiring_->name).progress().value_or(core::Progress{});
    if (progress.deliveries.empty()) return std::nullopt;
    Time next = core::never;
    for (const core::Delivery& delivery : progress.deliveries)
      next = std::min(next, delivery.deadline);
    const Duration left = next - progress.clock_lead - system::wall_now();
    if (left > 0s) return left;
    const auto announce = [&](const Notice& notice) { context_.board.announce(notice); };
    driver::Pull{context_.store, *wiring_->topology, wiring_->name, announce}.expire();
    context_.board.ring(outbox_topic(wiring_->name));
    return std::clamp<Duration>(wiring_->policy().timeout, 100ms, 10s);
  }

 private:
  Context& context_;
  Wiring wiring_;
};

}  // namespace

ChildSpec relay_actor(Context& context, const std::string& route) {
  return chore_of<Relay>(context, "relay", {outbox_topic(route)}, 1, route);
}

ChildSpec pull_actor(Context& context, const Wiring& wiring) {
  return chore_of<PullMinder>(context, "route", {store::handout_topic(wiring->name)}, 0, wiring);
}

}  // namespace spillway::actors
