#include "actors/board.hpp"

#include <algorithm>
#include <cstring>

namespace spillway::actors {
namespace {

constexpr std::size_t most_waiting_notices = 10'000;

}  // namespace

std::shared_ptr<Probe> Board::probe(const std::string& path, const std::string& kind,
                                    const std::string& route) {
  return probes_.with([&](auto& probes) {
    auto& probe = probes[path];
    if (!probe) {
      probe = std::make_shared<Probe>();
      probe->stats.set({.path = path, .kind = kind, .route = route});
    }
    return probe;
  });
}

std::shared_ptr<Probe> Board::find(const std::string& path) {
  return probes_.with(
      [&](auto& probes) { return probes.contains(path) ? probes.at(path) : nullptr; });
}

void Board::remove(const std::string& path) {
  probes_.with([&](auto& probes) {
    // A probe and its actor hold each other, and the system cannot end while an actor is held.
    const auto forget = [&](auto at, auto end) {
      for (; at != end; at = probes.erase(at)) at->second->actor.set({});
    };
    forget(probes.lower_bound(path), probes.upper_bound(path));
    forget(probes.lower_bound(path + '/'), probes.lower_bound(path + char{'/' + 1}));
  });
}

void Board::release_actors() {
  for (const auto& [path, probe] : probes_.get()) probe->actor.set({});
}

void Board::describe(inspect::LiveStatus& status) {
  for (const auto& entry : probes_.get()) {
    Probe& probe = *entry.second;
    ActorStats stats = probe.stats.get();
    stats.messages = probe.messages;
    stats.mailbox = probe.mailbox;
    stats.pid = probe.pid;
    if (probe.has_worked) stats.crashes_in_a_row = 0;
    probe.describe.with([&](const auto& add) {
      if (add) add(stats, status);
    });
    status.actors.push_back(std::move(stats));
  }
  // Each actor comes straight before those below it, and worker-2 before worker-10.
  std::sort(status.actors.begin(), status.actors.end(), [](const auto& a, const auto& b) {
    auto [left, right] = std::pair{a.path, b.path};
    std::replace(left.begin(), left.end(), '/', '\1');
    std::replace(right.begin(), right.end(), '/', '\1');
    return ::strverscmp(left.c_str(), right.c_str()) < 0;
  });
}

std::set<std::string> Board::routes_waiting_for_store() {
  std::set<std::string> routes;
  probes_.with([&](auto& probes) {
    for (const auto& entry : probes) {
      entry.second->stats.with([&](const ActorStats& stats) {
        if (!stats.waits_for_store.empty()) routes.insert(stats.route);
      });
    }
  });
  return routes;
}

store::Hold Board::listen(const std::string& topic, std::function<void()> rung) {
  const auto at = listeners_.with([&](auto& all) { return all.emplace(topic, std::move(rung)); });
  return {this, [at](Board* board) { board->listeners_.with([&](auto& all) { all.erase(at); }); }};
}

void Board::ring(const std::string& topic) {
  listeners_.with([&](auto& all) {
    for (auto [at, end] = all.equal_range(topic); at != end; ++at) at->second();
  });
}

void Board::notice(const std::string& kind, const std::string& route, const std::string& message) {
  pass_on({system::wall_now(), kind, route, message}, false);
}

void Board::announce(const Notice& notice) { pass_on(notice, true); }

void Board::pass_on(const Notice& notice, bool is_saved) {
  log_.notice(notice);
  const auto add = [&](auto& waiting) {
    if (waiting.size() < most_waiting_notices) waiting.push_back(notice);
  };
  unannounced_.with(add);
  if (!is_saved) unsaved_.with(add);
  ring(notices_topic);
}

std::vector<Notice> Board::take_unannounced() {
  return unannounced_.with([](auto& waiting) { return std::exchange(waiting, {}); });
}

std::vector<Notice> Board::unsaved() {
  return unsaved_.with([](auto& waiting) { return std::vector(waiting.begin(), waiting.end()); });
}

void Board::forget_saved(std::size_t count) {
  unsaved_.with([&](auto& waiting) { waiting.erase(waiting.begin(), waiting.begin() + count); });
}

void Board::changed() {
  const std::lock_guard lock{change_mutex_};
  ++changes_;
  change_.notify_all();
}

std::uint64_t Board::wait_for_change(std::uint64_t seen, Duration most) {
  std::unique_lock lock{change_mutex_};
  change_.wait_for(lock, most, [&] { return changes_ != seen; });
  return changes_;
}

}  // namespace spillway::actors
