#include "inspect/live_status.hpp"

#include <algorithm>

namespace spillway::inspect {
namespace {

Presence presence_of(const store::Node& node, bool has_answered) {
  Presence presence{node.state, has_answered};
  try {
    presence.status = core::decode<LiveStatus>(node.status);
  } catch (const StoreError&) {
    presence.responsive = false;  // The status is not synced, so a power cut may tear it.
  }
  if (!node.name.empty()) presence.status.node = node.name;
  return presence;
}

}  // namespace

std::vector<Presence> ask_runtimes(store::Store& store) {
  auto nodes = store.fleet().nodes();
  std::map<std::string, std::string> before;
  for (const store::Node& node : nodes) before[node.name] = node.status;
  const auto is_live = [](const auto& node) { return node.state == store::Node::State::live; };
  const auto is_awaited = [&](const auto& node) {
    return is_live(node) && node.status == before[node.name];
  };
  // A runtime that has lost the ring still answers at its next poll.
  system::Deadline deadline{std::chrono::milliseconds{2500}};
  for (system::Deadline ring_again{Duration{}};
       std::any_of(nodes.begin(), nodes.end(), is_awaited) && !deadline.passed();) {
    if (ring_again.passed()) {
      store.ring(store::status_topic);
      ring_again = system::Deadline{std::chrono::milliseconds{100}};
    }
    deadline.pause();
    nodes = store.fleet().nodes();
  }
  std::vector<Presence> all;
  all.reserve(nodes.size());
  for (const auto& node : nodes)
    all.push_back(presence_of(node, is_live(node) && !is_awaited(node)));
  return all;
}

}  // namespace spillway::inspect
