#include "store/sqlite/bells.hpp"

#include <fcntl.h>
#include <sys/inotify.h>

#include "system/folder_watch.hpp"

namespace spillway::store::sqlite {

void Bells::ring(const std::string& topic) {
  const bool is_alone = listeners_.with([&](const Listeners& listeners) {
    for (const Rung& rung : listeners.own) rung(topic);
    return !listeners.own.empty() && !listeners.presence->is_held_elsewhere();
  });
  if (is_alone) return;
  const auto bell = folder_ / topic;
  const system::Fd rung_by_closing{::open(bell.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
}

Hold Bells::listen(Rung rung) {
  system::make_folders(folder_);
  const auto watch = std::make_shared<system::FolderWatch>(folder_, IN_CLOSE_WRITE, rung);
  const auto own = listeners_.with([&](Listeners& listeners) {
    if (listeners.own.empty())
      listeners.presence.emplace(folder_.parent_path() / "listeners.lock").share();
    return listeners.own.insert(listeners.own.end(), std::move(rung));
  });
  return {this, [watch, own](Bells* bells) {
            bells->listeners_.with([&](Listeners& listeners) {
              listeners.own.erase(own);
              if (listeners.own.empty()) listeners.presence.reset();
            });
          }};
}

}  // namespace spillway::store::sqlite
