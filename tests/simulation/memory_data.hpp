#pragma once

#include <deque>
#include <map>
#include <set>

#include "store/store.hpp"

namespace spillway::simulation {

/// What a store keeps, in memory. Each process reaches it through a Link.
struct MemoryData {
  struct Stream {
    struct Chunk {
      store::Chunk head;
      std::string events;
    };
    std::deque<Chunk> chunks;
    store::Bounds bounds;
    std::set<std::string, std::less<>> ids;
    std::multimap<Time, std::string> delayed;
    std::map<std::string, std::string> bookmarks;
  };

  struct Route {
    std::string progress;
    std::map<core::Position, core::Row> rows;
    std::map<std::string, core::Gate> gates;
    std::map<core::Position, core::DeadRow> dead;
    std::vector<store::Parcel> outbox;
    std::map<std::uint64_t, std::pair<std::string, std::optional<std::string>>> inbox;
    std::vector<store::Mail> mail;

    std::uint64_t epoch = 0;
    std::uint64_t stamp = 0;
    system::Instant touched;
    std::optional<std::uint64_t> owner;  ///< A session, or 0 for a command.
    bool is_abandoned = false;           ///< Its owner could not say that it has let go.
    std::string team;
  };

  struct Session {
    system::Instant renewed;
    bool is_leaving = false;
  };

  std::map<std::string, Stream> streams;
  std::map<std::string, Route> routes;
  std::map<std::string, std::string> documents;
  std::map<std::uint64_t, Session> sessions;  ///< Those that have not ended.
  std::uint64_t last_session = 0;
  std::uint64_t last_number = 0;

  /// For one session, or for all if that is 0.
  std::function<void(const std::string& topic, std::uint64_t session)> ring;
  std::function<void(const std::string& route, const store::Commit&)> on_commit;
};

/// One process's way to the data, which may fail.
struct Link {
  MemoryData& data;
  /// Each may throw StoreError: before a call has any effect, and after a write has.
  std::function<void()> before = [] {};
  std::function<void()> after_write = [] {};
};

std::unique_ptr<store::StreamLog> open_stream(Link& link, const std::string& name);
std::unique_ptr<store::RouteStore> open_route(
    Link& link, const std::string& name, std::function<bool(const MemoryData::Route&)> is_held);
/// Makes a session, or a command, the owner.
std::unique_ptr<store::Ownership> take_route(Link& link, const std::string& name,
                                             std::uint64_t session);

}  // namespace spillway::simulation
