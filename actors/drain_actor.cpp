#include "actors/caf_shell.hpp"
#include "actors/children.hpp"
#include "actors/store_wait.hpp"
#include "driver/drain.hpp"
#include "topology/resolve.hpp"

namespace spillway::actors {
namespace {

constexpr std::uint64_t bulk = 256;
constexpr Duration gathering = std::chrono::milliseconds{4};

/// Reads a stream for one route, as the route has room.
class Drain {
 public:
  using Kind = DrainActor;
  static constexpr bool blocks = true;

  Drain(Self<Kind>& self, Wiring wiring) : self_{self}, wiring_{std::move(wiring)} {
    send(route_, DrainReady{self.handle()});
  }

  void on(core::Demand demand) {
    demand_ = std::move(demand);
    answer();
  }
  void on(Rung /*unused*/) { answer(); }
  void on(Tick /*unused*/) { answer(); }
  void on(Stop /*unused*/) { self_.exit(); }

 private:
  void answer() {
    if (!demand_) return;
    if (system::steady_now() < gather_until_) return self_.tick_at(gather_until_);
    try {
      auto slice = driver::read_slice(log_, *demand_, filter_);
      store_wait_.succeeded();
      if (!slice.has_news()) return;
      // Under a bulk publisher, fewer and larger slices save the route most of its commits.
      // A feeder adds nothing until its page is done.
      const auto count = slice.through + 1 - slice.from;
      if (count >= bulk && slice.at_end && !topology::is_job_stream(spec_.from))
        gather_until_ = system::steady_now() + gathering;
      demand_.reset();
      send(route_, std::move(slice));
    } catch (const StoreError& error) {
      self_.tick_in(store_wait_.failed(error));
    }
  }

  Self<Kind>& self_;
  Wiring wiring_;
  RouteActor::Handle route_ = wiring_->route.get();
  const RouteSpec& spec_ = wiring_->policy().spec;
  store::StreamLog& log_ = self_.context().store.stream(spec_.from);
  store::Hold bell_ = self_.listen(store::stream_topic(spec_.from), Rung{});
  StoreWait store_wait_{self_.context().board, self_.probe()};
  driver::Filter filter_{spec_};
  std::optional<core::Demand> demand_;
  system::Instant gather_until_;
};

}  // namespace

ChildSpec drain_actor(Context& context, const Wiring& wiring) {
  const auto start = [&context, wiring](const auto& probe) -> AnyActor {
    return spawn<Drain>(context, probe, wiring);
  };
  return {.name = "drain", .kind = "drain", .spawn = start, .stage = 1};
}

}  // namespace spillway::actors
