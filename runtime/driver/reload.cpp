#include "driver/reload.hpp"

#include <array>

namespace spillway::driver {
namespace {

constexpr std::string_view reloaded = "+";

std::string answer_name(std::uint64_t request) { return "reload/" + std::to_string(request); }

void ask_to_reload(store::Store& store, const store::Node& node) {
  store::RouteStore& inbox = store.route(reload_inbox(node.session));
  const auto id = inbox.post({});
  store.ring(reload_topic);
  for (auto deadline = store.patience().deadline(); deadline.pause();) {
    const auto answer = store.document(answer_name(id));
    if (answer == reloaded) return;
    if (answer.empty()) continue;
    throw TopologyError{"the old topology stays" + (node.name.empty() ? "" : " on " + node.name) +
                        ": " + answer};
  }
  inbox.withdraw(id);
  throw Error{"the runtime does not answer: " + node.description};
}

}  // namespace

void request_reload(store::Store& store) {
  auto nodes = store.fleet().nodes();
  if (!store.fleet().describe_live())
    throw Error{"no runtime is running, so there is nothing to reload"};
  std::string silent;
  for (const store::Node& node : nodes) {
    if (node.state == store::Node::State::live) ask_to_reload(store, node);
    if (node.state == store::Node::State::silent) silent += ' ' + node.name;
  }
  if (!silent.empty())
    throw Error{"the others have reloaded, but these nodes are silent:" + silent};
}

bool answer_reload(store::Store& store, const std::function<void()>& reload) {
  store::Fleet& fleet = store.fleet();
  store::RouteStore& inbox =
      store.route(reload_inbox(fleet.is_shared() ? fleet.standing().session : 0));
  const auto letter = inbox.next_letter();
  if (!letter) return false;
  store::Document answer{answer_name(letter->id), std::string{reloaded},
                         system::wall_now() + std::chrono::hours{1}};
  try {
    reload();
  } catch (const std::exception& error) {
    answer.body = error.what();
  }
  store.put_documents(std::array{answer}, false);
  inbox.withdraw(letter->id);
  return true;
}

}  // namespace spillway::driver
