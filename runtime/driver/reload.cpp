#include "driver/reload.hpp"

#include <array>

namespace spillway::driver {
namespace {

constexpr std::string_view reloaded = "+";

std::string answer_name(std::uint64_t request) { return "reload/" + std::to_string(request); }

}  // namespace

void request_reload(store::Store& store) {
  if (!store.registered_runtime())
    throw Error{"no runtime is running, so there is nothing to reload"};
  const auto id = store.route(reload_inbox).post({});
  store.ring(store::route_topic(reload_inbox));
  for (auto deadline = store.patience().deadline(); deadline.pause();) {
    const auto answer = store.document(answer_name(id));
    if (answer == reloaded) return;
    if (!answer.empty()) throw TopologyError{"the old topology stays: " + answer};
  }
  store.route(reload_inbox).withdraw(id);
  throw Error{"the runtime does not answer: " +
              store.registered_runtime().value_or("it has stopped")};
}

bool answer_reload(store::Store& store, const std::function<void()>& reload) {
  const auto letter = store.route(reload_inbox).next_letter();
  if (!letter) return false;
  store::Document answer{answer_name(letter->id), std::string{reloaded},
                         system::wall_now() + std::chrono::hours{1}};
  try {
    reload();
  } catch (const std::exception& error) {
    answer.body = error.what();
  }
  store.put_documents(std::array{answer}, false);
  store.route(reload_inbox).withdraw(letter->id);
  return true;
}

}  // namespace spillway::driver
