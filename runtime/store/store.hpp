#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "spillway/error.hpp"
#include "spillway/topology.hpp"
#include "store/route_store.hpp"
#include "store/stream_log.hpp"

namespace spillway::store {

/// The data was written by a later version of Spillway, and is left untouched.
class NewerFormat : public StoreError {
 public:
  using StoreError::StoreError;
};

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

/// Ends something when the last copy is destroyed.
using Hold = std::shared_ptr<void>;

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

  /// Small named values: the state of jobs and limits. Empty if there is none.
  virtual std::string document(const std::string& name) = 0;
  virtual void put_documents(std::span<const Document> documents, bool sync) = 0;

  /// Makes this process the runtime of the data. Throws Error, naming the other, if there is one.
  virtual Hold register_runtime(const std::string& node) = 0;
  /// Describes the runtime that is registered, if one is.
  virtual std::optional<std::string> registered_runtime() = 0;
  /// What the runtime last said of itself. It needs no lock, and need not outlive a crash.
  virtual std::string status() = 0;
  virtual void put_status(const std::string& body) = 0;

  /// Copies everything, as it is at one instant, into a new data folder. Writers wait only briefly.
  virtual void back_up(const std::filesystem::path& folder) = 0;

  /// Tells listeners in all processes that a topic has news. A ring may be lost, so they also poll.
  virtual void ring(const std::string& topic) = 0;
  /// Whether someone has asked for the status since it was last put, in case the ring was lost.
  virtual bool is_status_wanted() = 0;
  /// Calls back on another thread.
  virtual Hold listen(std::function<void(const std::string& topic)> rung) = 0;
};

inline std::string stream_topic(const std::string& stream) { return "stream." + stream; }
inline std::string delay_topic(const std::string& stream) { return "delay." + stream; }
inline std::string route_topic(const std::string& route) { return "route." + route; }
inline std::string handout_topic(const std::string& route) { return "handout." + route; }
inline constexpr const char* status_topic = "status";

/// The store that a resolved topology names.
std::unique_ptr<Store> open_store(const Topology& topology, Patience patience = {});

}  // namespace spillway::store
