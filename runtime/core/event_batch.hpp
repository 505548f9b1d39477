#pragma once

#include <string>
#include <string_view>

#include "core/codec.hpp"

namespace spillway::core {

struct EventView {
  std::string_view key;
  std::string_view id;
  std::string_view data;
};

/// Takes the first event off the packed bytes of an EventBatch.
inline EventView take_event(std::string_view& packed) {
  EventView event;
  event.key = take_bytes(packed);
  event.id = take_bytes(packed);
  event.data = take_bytes(packed);
  return event;
}

/// Valid events on their way into a stream, packed as the stream stores them.
struct EventBatch {
  std::string packed;

  void add(const EventView& event) {
    put_bytes(packed, event.key);
    put_bytes(packed, event.id);
    put_bytes(packed, event.data);
  }

  [[nodiscard]] bool empty() const { return packed.empty(); }
};

}  // namespace spillway::core
