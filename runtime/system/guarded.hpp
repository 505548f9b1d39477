#pragma once

#include <mutex>
#include <utility>

namespace spillway::system {

/// A value behind a mutex.
template <class Value>
class Guarded {
 public:
  template <class Use>
  auto with(Use use) {
    const std::lock_guard lock{mutex_};
    return use(value_);
  }

  [[nodiscard]] Value get() {
    return with([](const Value& value) { return value; });
  }
  void set(Value value) {
    with([&](Value& old) { old = std::move(value); });
  }

 private:
  std::mutex mutex_;
  Value value_{};
};

}  // namespace spillway::system
