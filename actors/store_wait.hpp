#pragma once

#include "actors/board.hpp"
#include "store/errors.hpp"

namespace spillway::actors {

/// Reports a store that does not answer once, and not at every try, and says when it is back.
/// Meanwhile the actor's probe shows the wait.
class StoreWait {
 public:
  explicit StoreWait(Board& board, std::shared_ptr<Probe> probe = std::make_shared<Probe>())
      : board_{board}, probe_{std::move(probe)} {}
  StoreWait(const StoreWait&) = delete;
  ~StoreWait() { show(); }

  /// Returns how long to wait before the next try.
  Duration failed(const StoreError& error) {
    const auto [kind, wait, is_away] = store::setback_of(error);
    // A server that is away gives many reasons in turn, and the first says enough.
    const bool was_away = std::exchange(is_away_, is_away);
    if (std::exchange(why_, error.what()) == why_) return wait;
    if (!(is_away && was_away)) board_.notice(kind, route_, why_ + "; waiting");
    show(why_);
    return wait;
  }

  void succeeded() {
    if (why_.empty()) return;
    is_away_ = false;
    board_.notice("store_recovered", route_, "going on after: " + std::exchange(why_, {}));
    show();
  }

  [[nodiscard]] const std::string& why() const { return why_; }

 private:
  void show(const std::string& why = {}) {
    probe_->stats.with([&](ActorStats& stats) {
      if (stats.waits_for_store.empty()) stats.waiting_since = system::wall_now();
      stats.waits_for_store = why;
    });
  }

  Board& board_;
  std::shared_ptr<Probe> probe_;
  std::string route_ = probe_->stats.get().route;
  std::string why_;
  bool is_away_ = false;
};

}  // namespace spillway::actors
