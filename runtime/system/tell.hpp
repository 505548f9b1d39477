#pragma once

#include <functional>
#include <string>

namespace spillway::system {

/// Makes a notice.
using Tell = std::function<void(const std::string& kind, const std::string& message)>;

}  // namespace spillway::system
