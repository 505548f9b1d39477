#pragma once

#include <filesystem>
#include <list>
#include <optional>

#include "store/fleet.hpp"
#include "system/guarded.hpp"
#include "system/lock_file.hpp"

namespace spillway::store::sqlite {

/// How the users of a data folder wake one another. A bell is a file, rung by closing it. A store's
/// own listeners are called at once, and no file is touched unless another store listens.
class Bells {
 public:
  explicit Bells(const std::filesystem::path& data) : folder_{data / "bells"} {}

  void ring(const std::string& topic);
  Hold listen(Rung rung);

 private:
  struct Listeners {
    std::list<Rung> own;
    std::optional<system::LockFile> presence;  ///< Every store that listens shares its lock.
  };

  std::filesystem::path folder_;
  system::Guarded<Listeners> listeners_;
};

}  // namespace spillway::store::sqlite
