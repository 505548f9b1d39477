#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/intake.hpp"
#include "store/stream_log.hpp"
#include "text/line_splitter.hpp"

namespace spillway::ingest {

/// How much of a file has been read, in whole lines.
struct LinePosition {
  std::uint64_t lines = 0;
  std::uint64_t bytes = 0;
};

struct Harvest {
  core::EventBatch batch;
  std::uint64_t events = 0;
  std::vector<store::Unreadable> unreadable;
  std::size_t unreadable_bytes = 0;

  [[nodiscard]] std::size_t size() const { return batch.packed.size() + unreadable_bytes; }
};

/// Turns the bytes of a file into events, one a line. Blank lines, CRs and a BOM are not events.
class LineIntake {
 public:
  LineIntake(const StreamSpec& spec, std::string source, LinePosition from = {},
             Labels labels = {});

  void feed(std::string_view bytes);
  /// Takes what follows the last newline as a line.
  void finish();
  /// The same, if nothing that a writer could add would make it another event.
  void finish_if_whole();

  [[nodiscard]] const Harvest& harvest() const { return harvest_; }
  Harvest take() { return std::exchange(harvest_, {}); }
  [[nodiscard]] LinePosition position() const { return position_; }
  [[nodiscard]] std::uint64_t bytes_fed() const { return position_.bytes + splitter_.held(); }

  /// Set if the first line shows that the whole input has the wrong form.
  [[nodiscard]] const std::optional<std::string>& wrong_form() const { return wrong_form_; }

 private:
  void take_line(const text::Line& line);

  Intake intake_;
  std::string source_;
  Labels labels_;
  text::LineSplitter splitter_;
  LinePosition position_;
  bool seen_content_;
  Harvest harvest_;
  std::optional<std::string> wrong_form_;
};

}  // namespace spillway::ingest
