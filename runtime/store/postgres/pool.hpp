#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "core/restart_backoff.hpp"
#include "store/postgres/connection.hpp"

namespace spillway::store::postgres {

/// A few connections to one database, which gets its schema on first use. While the server cannot
/// be reached, calls fail at once between tries. Thread-safe.
class Pool final : public sql::Database {
 public:
  using Work = std::function<void(Connection&, const Wait&)>;

  /// `greet` is given the first connection.
  Pool(Address address, std::size_t size, Wait wait, Work greet = {})
      : address_{std::move(address)},
        size_{size},
        wait_{std::move(wait)},
        greet_{std::move(greet)} {}

  /// For a statement that may be run twice. Throws Unreachable.
  Result read(const std::string& sql, const sql::Values& values = {});
  /// Throws Unreachable or LostAnswer. `is_slow` allows for work on all the rows of a route.
  Result write(const std::string& sql, const sql::Values& values, bool is_slow = false);
  /// Lends `work` a connection of its own, which is then closed. Throws LostAnswer.
  void alone(const Work& work);

  void select(const char* sql, const sql::Values& values, const Visit& visit, bool paged) override;
  std::uint64_t change(const char* sql, const sql::Values& values) override {
    return write(sql, values).scalar();
  }

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const Wait& wait() const { return wait_; }

 private:
  Result run(const std::string& sql, const sql::Values& values, const Wait& wait);
  std::unique_ptr<Connection> take();
  std::unique_ptr<Connection> connect();
  void give_back(std::unique_ptr<Connection> connection);
  void back_off(const Broken& broken);
  [[nodiscard]] std::string describe(const Broken& broken) const;

  const Address address_;
  const std::size_t size_;
  const Wait wait_;
  const Work greet_;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<std::unique_ptr<Connection>> idle_;
  std::size_t lent_ = 0;
  std::atomic<bool> has_connected_ = false;
  core::RestartBackoff backoff_{{std::chrono::milliseconds{50}, std::chrono::seconds{1}}};
  system::Instant next_try_;
  std::string why_down_;
};

}  // namespace spillway::store::postgres
