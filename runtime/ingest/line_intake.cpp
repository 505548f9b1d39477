#include "ingest/line_intake.hpp"

#include <fmt/format.h>

#include "text/units.hpp"

namespace spillway::ingest {
namespace {

std::optional<std::string> wrong_form_of(std::string_view first_line, Format format) {
  if (format == Format::bytes) return std::nullopt;
  const bool every_other_is_nul = first_line.size() > 3 &&
                                  (first_line[0] == '\0') != (first_line[1] == '\0') &&
                                  (first_line[0] == '\0') == (first_line[2] == '\0') &&
                                  (first_line[1] == '\0') == (first_line[3] == '\0');
  if (text::has_utf16_bom(first_line) || every_other_is_nul)
    return "this is UTF-16; save it as UTF-8";
  const auto content = first_line.substr(first_line.find_first_not_of(" \t"));
  const bool opens_array = content.starts_with('[') && content.find(']') == std::string_view::npos;
  if (format != Format::json) return std::nullopt;
  if (opens_array) {
    return "this is a JSON array over several lines, not JSON Lines; convert it with jq -c '.[]'";
  }
  if (content.starts_with('{') && text::is_blank(content.substr(1))) {
    return "this is pretty-printed JSON, not JSON Lines; convert it with jq -c, or use --whole";
  }
  return std::nullopt;
}

}  // namespace

LineIntake::LineIntake(const StreamSpec& spec, std::string source, LinePosition from, Labels labels)
    : intake_{spec},
      source_{std::move(source)},
      labels_{labels},
      splitter_{spec.max_event_size + 3},  // With room for a BOM.
      position_{from},
      seen_content_{from.bytes > 0} {}

void LineIntake::feed(std::string_view bytes) {
  splitter_.feed(bytes, [&](const text::Line& line) { take_line(line); });
}

void LineIntake::finish() {
  splitter_.finish([&](const text::Line& line) {
    const bool has_returns = line.text.find('\r') != std::string_view::npos;
    if (!seen_content_ && has_returns && intake_.spec().format != Format::bytes) {
      wrong_form_ = R"(its lines end with CR alone; convert it with tr '\r' '\n')";
    }
    take_line(line);
  });
}

void LineIntake::finish_if_whole() {
  const std::string_view held = splitter_.held_text();
  const bool may_be_whole = held.ends_with('}') || held.ends_with(']') || held.ends_with('"');
  if (intake_.spec().format != Format::json || !may_be_whole || held.size() != splitter_.held() ||
      text::JsonReader{}.load(text::without_bom(held))) {
    return;
  }
  finish();
  --position_.lines;  // Its newline is still to come, and is counted then.
}

void LineIntake::take_line(const text::Line& line) {
  const Format format = intake_.spec().format;
  const auto start = std::exchange(position_.bytes, position_.bytes + line.size);
  ++position_.lines;
  // Files that were joined with cat have a BOM in the middle.
  const auto data = intake_.without_bom(line.text);
  if (!line.cut && text::is_blank(data)) return;
  const bool is_first = !std::exchange(seen_content_, true);
  // An indented line of a pretty-printed value may be valid by itself, and is still no event.
  const bool is_part = is_first || data.starts_with(' ') || data.starts_with('\t');
  auto problem = is_part ? wrong_form_ : std::nullopt;
  if (!problem)
    problem = line.cut ? intake_.too_large() : intake_.add(harvest_.batch, data, labels_);
  if (!problem) {
    ++harvest_.events;
    return;
  }
  if (is_first && !line.cut && !wrong_form_) {
    wrong_form_ = wrong_form_of(data, format);
    problem = wrong_form_.value_or(*problem);
  }
  const auto kept = line.cut ? data.substr(0, 64 * text::kib) : data;
  const auto& stored = harvest_.unreadable.emplace_back(store::Unreadable{
      .time = system::wall_now(),
      .error = fmt::format("{}:{}: {} (line {}, byte {}{})", source_, position_.lines, *problem,
                           position_.lines, start, line.cut ? "; only its start is kept" : ""),
      .data = std::string{kept}});
  harvest_.unreadable_bytes += stored.error.size() + stored.data.size();
}

}  // namespace spillway::ingest
