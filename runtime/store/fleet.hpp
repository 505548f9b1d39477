#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/mail.hpp"
#include "store/route_store.hpp"
#include "system/clock.hpp"
#include "system/tell.hpp"

namespace spillway::store {

/// Ends something when the last copy is destroyed.
using Hold = std::shared_ptr<void>;

/// Hears that a topic has news, on another thread.
using Rung = std::function<void(const std::string& topic)>;

using system::Tell;

/// How this runtime stands among the others.
struct Standing {
  std::uint64_t session = 0;  ///< Changes when its claims were taken away.
  bool has_lapsed = false;    ///< Its lease is running out, so it must run nothing.
  std::uint64_t lapses = 0;
  std::shared_ptr<const core::Roster> roster;  ///< The same pointer for as long as it is true.
  Time store_epoch;  ///< The store's time when this machine's monotonic clock began.

  [[nodiscard]] Time on_store(system::Instant time) const {
    return store_epoch + time.time_since_epoch();
  }
};

struct Node {
  enum class State : std::uint8_t { live, silent, gone };

  std::string name;
  State state = State::gone;
  std::string description;
  std::string status;         ///< What it last said of itself, which need not outlive a crash.
  std::uint64_t session = 0;  ///< 0 if it is the only node that there can be.
};

/// One visit to a route's mail.
struct Exchange {
  std::string route;
  std::uint64_t session = 0;
  std::uint64_t read_through = 0;  ///< The session's letters up to this one are deleted.
  bool as_lead = false;            ///< It also wants those for the lead.
  std::vector<std::string> to_lead;
};

/// The runtimes that share the data. Thread-safe.
class Fleet {
 public:
  static constexpr std::size_t letters_at_once = 256;

  virtual ~Fleet() = default;

  /// False if there can be only one.
  [[nodiscard]] virtual bool is_shared() const { return false; }

  /// Makes this process the topology's node. Throws Error, naming the other, if there is one.
  /// `rung` and `tell` hear of what the node finds as it keeps its lease.
  virtual Hold join(const std::string& remark, Rung rung, Tell tell) = 0;
  /// Lets other nodes take the lead of its routes at once.
  virtual void announce_leaving() {}
  virtual Standing standing() = 0;
  /// A descriptor that is readable once the node's children must be dead, or -1.
  virtual int fence() { return -1; }

  virtual std::vector<Node> nodes() = 0;
  virtual void put_status(const std::string& body) = 0;
  /// Whether someone has asked for the status since it was last put, in case the ring was lost.
  virtual bool is_status_wanted() = 0;

  /// Null while another leads the route, or another route of its team.
  virtual std::unique_ptr<Ownership> try_to_lead(const std::string& route,
                                                 const std::string& team) = 0;
  /// Returns the oldest letters. Those of a session that has ended are refused, without a word.
  virtual std::vector<Mail> exchange(const Exchange& /*exchange*/) { return {}; }

  /// Describes the nodes that are live, if any is.
  std::optional<std::string> describe_live() {
    std::optional<std::string> all;
    for (const Node& node : nodes()) {
      if (node.state == Node::State::live) all = (all ? *all + "; " : "") + node.description;
    }
    return all;
  }
};

inline std::string mail_topic(const std::string& route) { return "mail." + route; }
/// The route may have no lead.
inline std::string lead_topic(const std::string& route) { return "lead." + route; }
inline constexpr const char* standing_topic = "standing";
inline constexpr const char* lapse_topic = "lapse";
inline constexpr const char* status_topic = "status";
/// `is_status_wanted` has become true.
inline constexpr const char* status_due_topic = "status-due";

/// How a runtime describes itself.
std::string describe_process(const std::string& node, const std::string& remark);

}  // namespace spillway::store
