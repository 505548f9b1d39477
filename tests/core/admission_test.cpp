#include "core/admission.hpp"

#include <random>

#include "support/support.hpp"

namespace spillway::tests {
namespace {

/// Each as the time since the route started.
struct Request {
  Duration arrived;
  Duration granted;
};

/// The requests of a saturated route, as they reach a server that takes 100 ms over each.
std::vector<Request> requests_under(const LimitSpec& limit,
                                    const std::function<Duration(Duration granted)>& way) {
  Topology topology;
  topology.limits["l"] = limit;
  topology.routes["r"].limit = {"l"};
  core::Admission admission{[](const std::string&) { return ""; }};
  admission.join(topology, "r");
  std::multimap<Duration, std::uint64_t> endings;
  std::vector<Request> requests;
  for (Duration now{}; requests.size() < 800; now += 1ms) {
    for (; !endings.empty() && endings.begin()->first <= now; endings.erase(endings.begin())) {
      admission.release(endings.begin()->second, Time{1h + now});
    }
    const auto handle = admission.acquire("r", "k", {1}, true, Time{1h + now}).handle;
    if (handle == 0) continue;
    requests.push_back({now + way(now), now});
    endings.emplace(requests.back().arrived + 100ms, handle);
  }
  std::ranges::sort(requests, {}, &Request::arrived);
  return requests;
}

TEST(Admission, AServersWindowsHoldWhenARouteStartsUnderLoad) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random{seed};
    const Duration load_ends = random() % 6000 * 1ms;
    const Duration under_load = 30ms + random() % 100 * 1ms;
    const auto requests =
        requests_under({.count = 40, .per = 1s, .per_key = seed % 2 == 0}, [&](Duration granted) {
          return 5ms + (granted < load_ends ? under_load + random() % 30 * 1ms : 0ms);
        });
    // After a hundred slow attempts, only the end of a quick one shows that the way was slow.
    const auto is_quick = [&](const Request& request) { return request.granted >= load_ends; };
    const auto shown = std::find_if(requests.begin(), requests.end(), is_quick)->arrived + 100ms;
    for (std::size_t i = 40; i < requests.size(); ++i) {
      if (i >= 100 && requests[i].granted < shown) continue;
      ASSERT_GE(requests[i].arrived - requests[i - 40].arrived, 1s) << "seed " << seed;
    }
    EXPECT_LT(requests[799].arrived - requests[399].arrived, 10'200ms) << "seed " << seed;
  }
}

}  // namespace
}  // namespace spillway::tests
