#include "actors/chore.hpp"

#include "actors/caf_shell.hpp"
#include "actors/store_wait.hpp"

namespace spillway::actors {
namespace {

class ChoreHost {
 public:
  using Kind = ChoreActor;
  static constexpr bool blocks = true;

  ChoreHost(Self<Kind>& self, const ChoreSpec& spec) : self_{self}, chore_{spec.make()} {
    for (const auto& topic : spec.topics) bells_.push_back(self.listen(topic, Rung{}));
    self.tick_in({});
  }

  // Many rings in the mailbox become one step.
  void on(Rung /*unused*/) { self_.tick_in({}); }

  void on(Tick /*unused*/) {
    try {
      if (const auto wait = chore_->step()) self_.tick_in(*wait);
      store_wait_.succeeded();
    } catch (const StoreError& error) {
      self_.tick_in(store_wait_.failed(error));
    }
  }

  void on(Stop /*unused*/) {
    try {
      chore_->finish();
    } catch (const StoreError& error) {
      store_wait_.failed(error);
    }
    self_.exit();
  }

 private:
  Self<Kind>& self_;
  std::unique_ptr<Chore> chore_;
  std::vector<store::Hold> bells_;
  StoreWait store_wait_{self_.context().board, self_.probe()};
};

}  // namespace

ChildSpec chore_actor(Context& context, ChoreSpec spec) {
  const auto start = [&context, spec](const auto& probe) -> AnyActor {
    return spawn<ChoreHost>(context, probe, spec);
  };
  return {spec.kind, spec.kind, start, spec.stage};
}

}  // namespace spillway::actors
