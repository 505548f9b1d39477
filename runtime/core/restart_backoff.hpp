#pragma once

#include <algorithm>
#include <utility>

#include "spillway/topology.hpp"

namespace spillway::core {

/// How long to wait before each restart: not at all the first time, then doubling up to a cap.
class RestartBackoff {
 public:
  explicit RestartBackoff(const RestartSpec& spec) : spec_{spec} {}

  Duration next() {
    ++crashes_in_a_row_;
    return std::exchange(wait_, std::min(std::max(wait_ * 2, spec_.backoff), spec_.max_backoff));
  }

  /// It has done some work since its last crash.
  void reset() { *this = RestartBackoff{spec_}; }

  [[nodiscard]] std::uint32_t crashes_in_a_row() const { return crashes_in_a_row_; }

 private:
  RestartSpec spec_;
  Duration wait_{};
  std::uint32_t crashes_in_a_row_ = 0;
};

}  // namespace spillway::core
