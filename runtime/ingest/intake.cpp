#include "ingest/intake.hpp"

#include <fmt/format.h>

#include "text/escape.hpp"
#include "text/line_splitter.hpp"
#include "text/units.hpp"

namespace spillway::ingest {
namespace {

bool has(std::string_view text, char c) { return text.find(c) != std::string_view::npos; }

}  // namespace

std::string Intake::too_large() const {
  return "larger than max_event_size, which is " + text::format_size(spec_.max_event_size);
}

std::optional<std::string> Intake::check_format(std::string_view data) {
  if (spec_.format == Format::bytes) return std::nullopt;
  auto problem = spec_.format == Format::json ? json_.load(data) : std::nullopt;
  if (spec_.format == Format::json && !problem) return std::nullopt;
  if (has(data, '\0')) return "holds a NUL byte, so it is binary or UTF-16; events must be UTF-8";
  if (!text::is_utf8(data)) return "not valid UTF-8";
  return problem;
}

std::string_view Intake::without_bom(std::string_view data) const {
  return spec_.format == Format::bytes ? data : text::without_bom(data);
}

std::optional<std::string> Intake::add(core::EventBatch& batch, std::string_view data,
                                       const Labels& labels) {
  if (data.size() > spec_.max_event_size) return too_large();
  if (auto problem = check_format(data)) return problem;

  core::EventView event{labels.key, labels.id, data};
  if (event.key.empty() && spec_.key.empty()) event.key = labels.fallback_key;
  if (event.key.empty() && !spec_.key.empty()) {
    event.key = key_.assign(json_.field(spec_.key).value_or(""));
  }
  if (event.id.empty() && !spec_.id.empty()) event.id = json_.field(spec_.id).value_or("");
  if (event.key.size() > max_label_size || event.id.size() > max_label_size) {
    return fmt::format("its key or id is longer than {} bytes", max_label_size);
  }
  if (has(event.key, '\0')) return "its key holds a NUL byte";

  std::string one_line;
  if (spec_.format == Format::json && (has(data, '\n') || has(data, '\r'))) {
    event.data = one_line = text::minified(data);
  }
  batch.add(event);
  return std::nullopt;
}

}  // namespace spillway::ingest
