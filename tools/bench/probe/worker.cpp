// A serve worker, and the least that it can be driven with.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "probe.hpp"
#include "process/spawn.hpp"
#include "text/line_splitter.hpp"

namespace spillway::bench {

void serve(Duration wait) {
  text::LineSplitter lines{1U << 25U};
  std::array<char, 65536> buffer{};
  for (ssize_t size = 0; (size = ::read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;) {
    lines.feed({buffer.data(), static_cast<std::size_t>(size)}, [&](const text::Line& line) {
      std::this_thread::sleep_for(wait);
      fmt::print("{},\"status\":\"done\"}}\n", line.text.substr(0, line.text.find(',')));
    });
    std::fflush(stdout);
  }
}

/// Each producer has a child, which is the target, and sends it one request at a time.
void through_pipes(const Load& load) {
  std::vector<std::array<system::Fd, 2>> children;
  while (children.size() < load.producers) {
    std::array<int, 2> in{}, out{};
    require(::pipe2(in.data(), O_CLOEXEC) == 0 && ::pipe2(out.data(), O_CLOEXEC) == 0, "no pipe");
    const system::Fd its_input{in[0]}, its_output{out[1]};
    process::spawn({"sh", "-c", "exec " + load.target}, process::own_environment(), ".",
                   std::array{in[0], out[1], STDERR_FILENO});
    children.push_back({system::Fd{in[1]}, system::Fd{out[0]}});
  }
  const double rate = rate_of(load, [&] {
    produce(load, 1, [&](std::size_t own, Batch one) {
      const auto request = fmt::format(
          "{{\"id\":\"1\",\"event\":\"s:1\",\"key\":null,\"attempt\":1,\"data\":{}}}\n", one[0]);
      system::write_all(children[own][0].get(), request, "a pipe");
      std::array<char, 256> reply{};
      require(::read(children[own][1].get(), reply.data(), reply.size()) > 0, "no reply");
    });
  });
  fmt::print(R"({{"both":{}}})", rate);
}

}  // namespace spillway::bench
