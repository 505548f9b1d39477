#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>

#include "spillway/error.hpp"
#include "spillway/topology.hpp"
#include "system/clock.hpp"

namespace spillway::tests {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class TemporaryFolder {
 public:
  TemporaryFolder() { EXPECT_NE(::mkdtemp(name_.data()), nullptr); }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(name_, ignored);
  }

  [[nodiscard]] std::filesystem::path path() const { return name_; }

 private:
  std::string name_ = std::filesystem::temp_directory_path() / "spillway-test-XXXXXX";
};

inline bool eventually(const std::function<bool()>& condition) {
  for (system::Deadline deadline{30s}; !condition();) {
    if (!deadline.pause()) return false;
  }
  return true;
}

/// The message of what `action` throws, or nothing.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }
}

/// Stream `s` and route `r`.
inline std::string one_route(const std::string& keys,
                             const std::string& stream = "{format: text}") {
  return "streams:\n  s: " + stream + "\nroutes:\n  r: {from: s, " + keys + "}\n";
}

}  // namespace spillway::tests
