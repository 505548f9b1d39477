#pragma once

#include <optional>

#include "ingest/intake.hpp"
#include "worker/desk.hpp"

namespace spillway::worker {

/// Collects what one attempt emits for the route's `to` stream.
class Output {
 public:
  explicit Output(const Crew& crew);

  /// The most that one attempt may emit.
  [[nodiscard]] std::size_t cap() const { return cap_; }
  [[nodiscard]] bool is_wanted() const { return intake_.has_value(); }
  [[nodiscard]] Format format() const { return intake_ ? intake_->spec().format : Format::json; }

  /// Output inherits the key that all of `sources` share, unless its stream has a `key`.
  void begin(std::span<const core::Task> sources);
  void add(std::string_view event);
  /// Fails the attempt, if it would otherwise succeed.
  void spoil(const std::string& why);
  void overflow();

  /// The verdict on an attempt whose worker says that it is done.
  Verdict finish(system::Instant started);

  [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }

 private:
  bool has_overflowed_ = false;
  std::optional<ingest::Intake> intake_;
  std::size_t cap_;
  std::size_t sources_ = 1;
  std::string_view key_;
  core::EventBatch batch_;
  std::size_t count_ = 0;
  std::optional<std::string> problem_;
};

}  // namespace spillway::worker
