#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <random>
#include <string>

namespace spillway::system {

inline std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// 63 random bits, so that it is a positive integer in any store.
inline std::uint64_t random_id() {
  thread_local std::mt19937_64 random{[] {
    std::random_device device;
    return (std::uint64_t{device()} << 32U) | device();
  }()};
  return random() >> 1U;
}

}  // namespace spillway::system
