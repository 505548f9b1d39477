#include "store/postgres/listener.hpp"

#include <array>

namespace spillway::store::postgres {

void Listener::run(const std::stop_token& stop) {
  system::block_signals();
  const std::stop_callback on_stop{stop, [this] { wakeup_.signal(); }};
  while (!stop.stop_requested()) {
    // Whoever listens also polls, and so finds out and tells if the server is down.
    try {
      listen(stop);
    } catch (const Broken&) {
    } catch (const StoreError&) {
    }
    if (!stop.stop_requested()) wakeup_.wait(system::steady_now() + std::chrono::milliseconds{500});
  }
}

void Listener::listen(const std::stop_token& stop) {
  const Wait wait{pool_.wait().silence, [&] { return stop.stop_requested(); }};
  Connection connection{pool_.address(), wait};
  auto channel = connection.run("SELECT spillway.channel_of($1)", {node_}, wait);
  channel.next();
  connection.script("LISTEN spillway; LISTEN " + channel.text(0), wait);
  rung_(std::string{fleet_topic});
  while (!stop.stop_requested() && connection.catch_up()) {
    for (const auto& topic : connection.take_notifications()) rung_(topic);
    std::array<pollfd, 2> fds{{{connection.fd(), POLLIN, 0}, {wakeup_.fd(), POLLIN, 0}}};
    system::poll_until(fds, system::steady_now() + wait.silence);
    // A connection that has stalled looks like a quiet one.
    if (fds[0].revents == 0 && fds[1].revents == 0) connection.script("", wait);
  }
}

}  // namespace spillway::store::postgres
