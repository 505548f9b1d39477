#include "tools/spillway/service_manager.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>

#include "system/fd.hpp"
#include "text/units.hpp"

namespace spillway::tools {
namespace {

std::string take_variable(const char* name) {
  const char* value = std::getenv(name);
  std::string taken = value == nullptr ? "" : value;
  ::unsetenv(name);
  return taken;
}

}  // namespace

ServiceManager::ServiceManager() : socket_{take_variable("NOTIFY_SOCKET")} {
  if (const auto timeout = text::parse_duration(take_variable("WATCHDOG_USEC") + "us")) {
    watchdog_interval_ = *timeout / 3;
  }
  take_variable("WATCHDOG_PID");
  if (socket_.starts_with('@')) socket_[0] = '\0';
}

void ServiceManager::tell(std::string_view state) const {
  if (socket_.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto length = socket_.copy(address.sun_path, sizeof address.sun_path);
  const system::Fd fd{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  ::sendto(fd.get(), state.data(), state.size(), MSG_NOSIGNAL,
           reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + length);
}

}  // namespace spillway::tools
