#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/event_batch.hpp"
#include "spillway/topology.hpp"
#include "text/json_reader.hpp"

namespace spillway::ingest {

inline constexpr std::size_t max_label_size = 1024;

/// What the publisher says about an event. Empty members are taken from the event's fields.
struct Labels {
  std::string_view key;
  std::string_view id;
  std::string_view fallback_key;  ///< For a stream that has no `key`.
};

/// The one door into a stream: checks each event, and finds its key and id.
class Intake {
 public:
  /// A short-lived one may borrow a reader, which is costly to set up.
  explicit Intake(const StreamSpec& spec, text::JsonReader* borrowed = nullptr)
      : spec_{spec}, json_{borrowed == nullptr ? own_json_ : *borrowed} {}
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;

  /// Adds the event to `batch`, or returns why it is no valid event.
  std::optional<std::string> add(core::EventBatch& batch, std::string_view data,
                                 const Labels& labels = {});

  [[nodiscard]] const StreamSpec& spec() const { return spec_; }
  [[nodiscard]] std::string too_large() const;
  /// For what was saved as a file. Bytes keep theirs.
  [[nodiscard]] std::string_view without_bom(std::string_view data) const;

 private:
  std::optional<std::string> check_format(std::string_view data);

  const StreamSpec& spec_;
  text::JsonReader own_json_;
  text::JsonReader& json_;
  std::string key_;
};

}  // namespace spillway::ingest
