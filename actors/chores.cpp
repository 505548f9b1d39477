#include "actors/children.hpp"
#include "actors/chore.hpp"
#include "driver/publish.hpp"
#include "driver/pull.hpp"
#include "driver/relay.hpp"
#include "driver/reload.hpp"
#include "driver/retention.hpp"
#include "ingest/follower.hpp"
#include "system/folder_watch.hpp"

namespace spillway::actors {
namespace {

using namespace std::chrono_literals;
using Wait = std::optional<Duration>;

template <class Kind, class... Arguments>
ChildSpec chore_of(Context& context, std::string kind, std::vector<std::string> topics, int stage,
                   Arguments... arguments) {
  const auto make = [&context, arguments...] {
    return std::make_unique<Kind>(context, arguments...);
  };
  return chore_actor(context, {std::move(kind), std::move(topics), make, stage});
}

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

class FileFollower final : public Chore {
 public:
  FileFollower(Context& context, TopologyPointer topology, std::string stream)
      : context_{context}, topology_{std::move(topology)}, stream_{std::move(stream)} {}

  Wait step() override {
    if (!watch_ || !watch_->is_watching()) {
      watch_.reset();
      watch_ = ingest::watch_followed(follower_.path(),
                                      [this] { context_.board.ring(follow_topic(stream_)); });
    }
    const auto began = system::steady_now();
    if (follower_.step()) return 0s;
    context_.note_caught_up(stream_, began);
    return 1s;
  }

 private:
  Context& context_;
  TopologyPointer topology_;
  std::string stream_;
  ingest::Follower follower_{context_.store, *topology_, stream_,
                             [this](const std::string& kind, const std::string& message) {
                               context_.board.notice(kind, {},
                                                     "stream " + stream_ + ": " + message);
                             }};
  std::unique_ptr<system::FolderWatch> watch_;
};

class Steward final : public Chore {
 public:
  Steward(Context& context, TopologyPointer topology, std::string stream)
      : context_{context}, topology_{std::move(topology)}, stream_{std::move(stream)} {}

  Wait step() override {
    const auto to_next_delayed = driver::release_due(log_, spec_);
    const auto now = system::steady_now();
    if (driver::has_caps(spec_) && driver::enforce_caps(log_, spec_, system::wall_now())) return 0s;
    if (now >= next_trim_) {
      if (trim()) return 0s;
      const Duration shortest =
          std::min(spec_.retention.keep, spec_.retention.max_age.value_or(24h));
      next_trim_ = now + std::clamp<Duration>(shortest / 4, 250ms, 1min);
    }
    return std::min(to_next_delayed.value_or(1min), next_trim_ - now);
  }

  void finish() override {
    for (const system::Deadline deadline{500ms}; !deadline.passed() && trim();) {
    }
  }

 private:
  bool trim() {
    const auto newest = context_.topology.get();
    return newest->streams.contains(stream_) &&
           driver::trim_settled(context_.store, *newest, stream_, system::wall_now());
  }

  Context& context_;
  TopologyPointer topology_;
  std::string stream_;
  const StreamSpec& spec_ = topology_->streams.at(stream_);
  store::StreamLog& log_ = context_.store.stream(stream_);
  system::Instant next_trim_;
};

class Watcher final : public Chore {
 public:
  explicit Watcher(Context& context) : context_{context} {}

  Wait step() override {
    store::Store& store = context_.store;
    if (!bells_) bells_ = store.listen([this](const std::string& topic) { hear(topic); });
    if (store.fleet().is_status_wanted()) hear(store::status_topic);
    for (const auto& route : store.routes_with_letters()) {
      hear(driver::is_reload_inbox(route) ? driver::reload_topic : store::route_topic(route));
    }
    for (const auto& route : store.routes_with_parcels()) hear(outbox_topic(route));
    const auto topology = context_.topology.get();
    for (const auto& [name, spec] : topology->streams) poll(name);
    return 1s + std::ssize(topology->streams) * 50ms;
  }

  void finish() override { answer_status(); }

 private:
  void hear(const std::string& topic) {
    if (topic == store::status_topic) answer_status();
    context_.board.ring(topic);
  }

  void poll(const std::string& stream) {
    try {
      const auto now = context_.store.stream(stream).summary();
      const auto before = std::exchange(seen_[stream], now);
      if (now.bounds.last != before.bounds.last) hear(store::stream_topic(stream));
      if (now.has_incoming || now.next_delayed != before.next_delayed)
        hear(store::delay_topic(stream));
    } catch (const StoreError&) {
      hear(store::stream_topic(stream));  // Its drains report it.
    }
  }

  /// Also runs on the listener's thread, so that no actor's work can hold it up.
  void answer_status() {
    const std::lock_guard lock{answering_};
    try {
      context_.store.fleet().put_status(core::encode(context_.live_status()));
      status_wait_.succeeded();
    } catch (const StoreError& error) {
      status_wait_.failed(error);
    }
  }

  Context& context_;
  std::map<std::string, store::StreamSummary> seen_;
  std::mutex answering_;
  StoreWait status_wait_{context_.board, {}};
  store::Hold bells_;
};

class Reloader final : public Chore {
 public:
  explicit Reloader(Context& context) : context_{context} {}

  Wait step() override {
    return driver::answer_reload(context_.store, context_.reload) ? Wait{0s} : std::nullopt;
  }

 private:
  Context& context_;
};

class Clerk final : public Chore {
 public:
  explicit Clerk(Context& context) : context_{context} {}

  Wait step() override {
    for (const Notice& notice : context_.board.take_unannounced()) pass_on(notice);
    const auto notices = context_.board.unsaved();
    if (notices.empty()) return std::nullopt;
    try {
      context_.store.add_notices(notices);
    } catch (const StoreError&) {
      return 500ms;  // A notice of this would only add to them, and they are all in the log.
    }
    context_.board.forget_saved(notices.size());
    return std::nullopt;
  }

  void finish() override { step(); }

 private:
  void pass_on(const Notice& notice) {
    try {
      if (context_.options.on_notice) context_.options.on_notice(notice);
    } catch (const std::exception& error) {
      context_.log.notice({system::wall_now(), "on_notice_threw", {}, error.what()});
    }
  }

  Context& context_;
};

}  // namespace

ChildSpec relay_actor(Context& context, const std::string& route) {
  return chore_of<Relay>(context, "relay", {outbox_topic(route)}, 1, route);
}

ChildSpec pull_actor(Context& context, const Wiring& wiring) {
  return chore_of<PullMinder>(context, "route", {store::handout_topic(wiring->name)}, 0, wiring);
}

ChildSpec follower_actor(Context& context, const TopologyPointer& topology,
                         const std::string& stream) {
  return chore_of<FileFollower>(context, "follower", {follow_topic(stream)}, 0, topology, stream);
}

ChildSpec steward_actor(Context& context, const TopologyPointer& topology,
                        const std::string& stream) {
  std::vector topics{store::delay_topic(stream)};
  if (topology->streams.at(stream).retention.max_size)
    topics.push_back(store::stream_topic(stream));
  return chore_of<Steward>(context, "steward", topics, 0, topology, stream);
}

ChildSpec watcher_actor(Context& context) {
  return chore_of<Watcher>(context, "watcher", {store::status_due_topic}, 2);
}

ChildSpec reloader_actor(Context& context) {
  return chore_of<Reloader>(context, "reloader", {driver::reload_topic}, 0);
}

ChildSpec clerk_actor(Context& context) {
  return chore_of<Clerk>(context, "clerk", {notices_topic}, 2);
}

}  // namespace spillway::actors
