#pragma once

#include <exception>
#include <optional>
#include <string>

namespace spillway::worker {

/// Calls a user's code. Returns what to record if it throws.
template <class Call>
std::optional<std::string> error_of(Call call) {
  try {
    call();
    return std::nullopt;
  } catch (const std::exception& error) {
    return std::string{"threw: "} + error.what();
  } catch (...) {
    return "threw something that is no std::exception";
  }
}

}  // namespace spillway::worker
