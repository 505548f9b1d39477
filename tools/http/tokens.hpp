#pragma once

#include <string>
#include <string_view>

#include "spillway/topology.hpp"

namespace spillway::http {

enum class Access : std::uint8_t { none, publish, all };

struct Tokens {
  /// From the topology, or else from the data folder, where they are made the first time.
  explicit Tokens(const Topology& topology);

  /// Takes as long whatever part of a wrong token is right.
  [[nodiscard]] Access access_of(std::string_view authorization) const;

  std::string all;
  std::string publish;
};

}  // namespace spillway::http
