#pragma once

#include <string>
#include <string_view>

#include "store/store.hpp"

namespace spillway::http {

enum class Access : std::uint8_t { none, publish, all };

/// From the topology, or else from the store, where it is made the first time.
std::string token_for(Access access, store::Store& store, const Topology& topology,
                      bool replace = false);

struct Tokens {
  /// Takes as long whatever part of a wrong token is right.
  [[nodiscard]] Access access_of(std::string_view authorization) const;

  std::string all;
  std::string publish;
};

}  // namespace spillway::http
