#pragma once

#include <stdexcept>
#include <string>

namespace spillway::core {

/// Holds in release builds too. A broken invariant crashes one actor, whose supervisor says so.
inline void invariant(bool holds, const char* what) {
  if (!holds) throw std::logic_error{std::string{"broken invariant: "} + what};
}

}  // namespace spillway::core
