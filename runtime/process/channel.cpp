#include "process/channel.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace spillway::process {
namespace {

constexpr std::size_t most_fds = 3;

struct Envelope {
  Envelope(void* bytes, std::size_t size) : part{bytes, size} {}

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_fds * sizeof(int))> control{};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data()};
};

/// After a call that failed: whether it is worth another try, once the socket is ready.
bool wait_for(int socket, short events, system::Instant deadline) {
  if ((errno != EAGAIN && errno != EINTR) || system::steady_now() >= deadline) return false;
  std::array<pollfd, 1> fds{{{socket, events, 0}}};
  system::poll_until(fds, deadline);
  return true;
}

bool receive_exactly(int socket, std::span<char> rest, Frame& frame, system::Instant deadline) {
  while (!rest.empty()) {
    Envelope envelope{rest.data(), rest.size()};
    envelope.header.msg_controllen = envelope.control.size();
    const auto size = ::recvmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size == 0 || (size < 0 && !wait_for(socket, POLLIN, deadline))) return false;
    if (size < 0) continue;
    rest = rest.subspan(size);
    const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    if (rights == nullptr) continue;
    std::vector<int> fds((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(fds.data(), CMSG_DATA(rights), fds.size() * sizeof(int));
    for (const int fd : fds) frame.fds.emplace_back(fd);
  }
  return true;
}

}  // namespace

bool send_frame(int socket, std::string_view bytes, std::span<const int> fds,
                system::Instant deadline) {
  const auto length = static_cast<std::uint32_t>(bytes.size());
  std::string frame(sizeof length, '\0');
  std::memcpy(frame.data(), &length, sizeof length);
  frame += bytes;
  for (std::span rest{frame}; !rest.empty();) {
    Envelope envelope{rest.data(), rest.size()};
    if (!fds.empty()) {
      envelope.header.msg_controllen = CMSG_SPACE(fds.size_bytes());
      cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      rights->cmsg_len = CMSG_LEN(fds.size_bytes());
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
    }
    const auto size = ::sendmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0 && !wait_for(socket, POLLOUT, deadline)) return false;
    if (size < 0) continue;
    rest = rest.subspan(size);
    fds = {};
  }
  return true;
}

std::optional<Frame> receive_frame(int socket, system::Instant deadline) {
  Frame frame;
  std::uint32_t length = 0;
  std::array<char, sizeof length> header{};
  if (!receive_exactly(socket, header, frame, deadline)) return std::nullopt;
  std::memcpy(&length, header.data(), sizeof length);
  frame.bytes.resize(length);
  if (!receive_exactly(socket, frame.bytes, frame, deadline)) return std::nullopt;
  return frame;
}

}  // namespace spillway::process
