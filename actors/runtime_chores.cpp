#include "actors/children.hpp"
#include "actors/chore.hpp"
#include "actors/store_wait.hpp"
#include "driver/reload.hpp"

namespace spillway::actors {
namespace {

using namespace std::chrono_literals;

class Watcher final : public Chore {
 public:
  explicit Watcher(Context& context) : context_{context} {}

  Wait step() override {
    store::Store& store = context_.store;
    const auto topology = context_.topology.get();
    if (!bells_) {
      bells_ = store.listen([this](const std::string& topic) { hear(topic); });
      for (const auto& [name, spec] : topology->streams) hear(store::stream_topic(name));
    }
    if (store.fleet().is_status_wanted()) hear(store::status_topic);
    for (const auto& route : store.routes_with_letters()) {
      hear(driver::is_reload_inbox(route) ? driver::reload_topic : store::route_topic(route));
    }
    for (const auto& route : store.routes_with_parcels()) hear(outbox_topic(route));
    // A few at a time, so that an idle runtime costs little however many there are.
    auto stream = topology->streams.upper_bound(polled_last_);
    for (auto left = std::min<std::size_t>(topology->streams.size(), 8); left > 0; --left) {
      if (stream == topology->streams.end()) stream = topology->streams.begin();
      poll(polled_last_ = (stream++)->first);
    }
    return 1s;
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
  std::string polled_last_;
  std::mutex answering_;
  StoreWait status_wait_{context_.board};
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
