#include "driver/relay.hpp"

#include <algorithm>
#include <set>

namespace spillway::driver {

bool relay(store::Store& store, const std::string& route) {
  store::RouteStore& state = store.route(route);
  const auto parcels = state.outbox();
  if (parcels.empty()) return false;

  std::set<std::string> streams;
  for (const store::Parcel& parcel : parcels) streams.insert(parcel.stream);
  for (const auto& stream : streams) {
    store::StreamLog& log = store.stream(stream);
    store::Bookmark bookmark{.source = "route/" + route};
    bookmark.expected = log.bookmark(bookmark.source);
    const auto last_received = core::decode<std::vector<std::uint64_t>>(bookmark.expected);

    std::string packed;
    bool recognised = false;
    for (const store::Parcel& parcel : parcels) {
      if (parcel.stream != stream) continue;
      packed += parcel.packed;
      bookmark.next = core::encode(std::vector{parcel.sequence, parcel.stamp});
      if (bookmark.next != bookmark.expected) continue;
      packed.clear();
      recognised = true;
    }
    // A later parcel means that another relay has got ahead, or that the route's state was
    // restored.
    if (!recognised && !last_received.empty() && last_received[0] >= parcels.front().sequence) {
      const auto again = state.outbox();
      if (again.empty() || again.front().stamp != parcels.front().stamp) return true;
      const auto is_received = [&](const store::Parcel& p) {
        return p.stamp == last_received.back();
      };
      if (std::any_of(again.begin(), again.end(), is_received)) return true;
    }
    if (!packed.empty() &&
        log.append({.packed = packed, .bookmark = bookmark}, store.patience().deadline())
            .conflict) {
      return true;
    }
  }
  state.clear_outbox_through(parcels.back().sequence);
  return true;
}

}  // namespace spillway::driver
