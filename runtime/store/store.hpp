#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "spillway/topology.hpp"
#include "store/errors.hpp"
#include "store/fleet.hpp"
#include "store/stream_log.hpp"

namespace spillway::store {

inline constexpr std::uint64_t format_version = 1;

/// Throws NewerFormat if the data at `place` is.
void check_format(const std::string& place, std::uint64_t version);

/// Throws NewerFormat if the stream is. Any other fault stops only what depends on the stream.
inline void refuse_newer(StreamLog& log) {
  try {
    log.bounds();
  } catch (const NewerFormat&) {
    throw;
  } catch (const StoreError&) {
    return;
  }
}

/// How long one call may wait for a lock, and what ends the wait sooner.
struct Patience {
  Duration wait = std::chrono::seconds{10};
  std::stop_token stop;

  [[nodiscard]] system::Deadline deadline() const { return system::Deadline{wait, stop}; }
};

struct Document {
  std::string name;
  std::string body;
  std::optional<Time> expires;  ///< After this it may be deleted.
};

using TakeIn =
    std::function<void(const std::string& stream, StreamLog&, std::span<const Incoming>)>;

/// All durable state. It holds no policy. Thread-safe, and so is what it hands out, which lives as
/// long as it does. Nothing is created until something is written.
class Store {
 public:
  virtual ~Store() = default;

  [[nodiscard]] virtual const Patience& patience() const = 0;

  virtual StreamLog& stream(const std::string& name) = 0;
  virtual RouteStore& route(const std::string& name) = 0;
  /// Every route that has state, whether or not the topology names it.
  virtual std::map<std::string, core::Progress> routes() = 0;
  virtual std::vector<std::string> routes_with_letters() = 0;
  virtual std::vector<std::string> routes_with_parcels() = 0;

  /// Only the newest thousand are kept.
  virtual void add_notices(std::span<const Notice> notices) = 0;
  /// Oldest first.
  virtual std::vector<Notice> recent_notices(std::size_t limit) = 0;

  /// Named values: the state of jobs and limits, pins and tokens. Empty if there is none.
  virtual std::string document(const std::string& name) = 0;
  /// False, with nothing put, if `guard` is not stored with that body.
  virtual bool put_documents(std::span<const Document> documents, bool sync,
                             const Document* guard) = 0;
  void put_documents(std::span<const Document> documents, bool sync) {
    put_documents(documents, sync, nullptr);
  }

  /// Puts it, synced, unless the stored body is no longer `expected`.
  virtual bool swap_document(const Document& document, const std::string& expected) = 0;

  /// Tells the database's own `publish` of streams that a reload has changed.
  virtual void declare_streams(const Topology& /*topology*/) {}

  virtual Fleet& fleet() = 0;
  /// The process is stopping, so from now on a server that is silent is soon given up on.
  virtual void hasten() {}

  /// Copies everything, as it is at one instant, into a new data folder. Writers wait only briefly.
  /// A folder has no place for incoming events, so `take_in` must append those to their stream
  /// there.
  virtual void back_up(const std::filesystem::path& folder, const TakeIn& take_in) = 0;

  /// Tells listeners in all processes that a topic has news. A ring may be lost, so they also poll.
  virtual void ring(const std::string& topic) = 0;
  /// `rung` runs on any thread, and must not ring.
  virtual Hold listen(Rung rung) = 0;
};

inline std::string stream_topic(const std::string& stream) { return "stream." + stream; }
inline std::string delay_topic(const std::string& stream) { return "delay." + stream; }
inline std::string route_topic(const std::string& route) { return "route." + route; }
inline std::string handout_topic(const std::string& route) { return "handout." + route; }

/// The store that a resolved topology names.
std::unique_ptr<Store> open_store(const Topology& topology, Patience patience = {});

/// Moves the topology's data folder, which no runtime may be using, into its database, which must
/// be empty.
void import_data(const Topology& topology, const Patience& patience = {});

/// The source of the bookmark of a file that this host follows.
std::string follow_source(const Topology& topology, const std::string& stream);

}  // namespace spillway::store
