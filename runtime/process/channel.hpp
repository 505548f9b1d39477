#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/codec.hpp"
#include "spillway/topology.hpp"
#include "system/clock.hpp"
#include "system/fd.hpp"

// The socket between the runtime and one keeper, and what is said on it.
namespace spillway::process {

// The descriptors that a keeper starts with. Number 4 is a lock, which it only has to keep open.
inline constexpr int keeper_socket = 3;
/// A timer that runs out when the node's lease does, or /dev/null.
inline constexpr int keeper_fence = 5;

/// How long a keeper tries to kill a process before it says that it cannot.
inline constexpr Duration kill_patience = std::chrono::seconds{2};

struct Instruction {
  enum class Kind : std::uint8_t { start, terminate };

  Kind kind = Kind::start;
  Command command;                       ///< Comes with the child's three standard descriptors.
  std::vector<std::string> environment;  ///< Added to the keeper's own.
  std::string folder;
  Duration grace{};  ///< Between SIGTERM and SIGKILL.
};
inline auto members(Instruction& i) {
  return std::tie(i.kind, i.command, i.environment, i.folder, i.grace);
}

struct News {
  enum class Kind : std::uint8_t { ready, started, not_started, ended };

  Kind kind = Kind::started;
  int value = 0;  ///< The pid, the errno, or the wait status.
  bool survivors = false;
  bool leftovers = false;  ///< The child succeeded, and what it left running was killed.
};
inline auto members(News& n) { return std::tie(n.kind, n.value, n.survivors, n.leftovers); }

struct Frame {
  std::string bytes;
  std::vector<system::Fd> fds;
};

/// False if the other end has gone, or takes nothing until the deadline.
bool send_frame(int socket, std::string_view bytes, std::span<const int> fds,
                system::Instant deadline);

/// Nothing if the other end has gone, or says nothing until the deadline.
std::optional<Frame> receive_frame(int socket, system::Instant deadline);

}  // namespace spillway::process
