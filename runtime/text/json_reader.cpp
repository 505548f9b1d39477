#include "text/json_reader.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>

#include "text/units.hpp"

namespace spillway::text {
namespace {

std::string_view without_space(std::string_view json) {
  const auto first = json.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return json.substr(first, json.find_last_not_of(" \t\r\n") - first + 1);
}

/// Slower than simdjson, but it allows numbers of any size and says what is wrong.
std::optional<std::string> strict_verdict(std::string_view json) {
  boost::json::parse_options options;
  options.max_depth = max_json_depth;
  boost::json::error_code error;
  boost::json::monotonic_resource memory;
  boost::json::parse(json, error, &memory, options);
  if (!error) return std::nullopt;
  if (error == boost::json::error::too_deep) {
    return fmt::format("JSON nested more than {} deep", max_json_depth);
  }
  return "not valid JSON: " + error.message();
}

}  // namespace

struct JsonReader::Parsers {
  simdjson::dom::parser tree_parser;
  simdjson::ondemand::parser lazy_parser;
  std::optional<simdjson::dom::element> tree;
  simdjson::ondemand::document lazy;
  std::string_view json;
  std::string padded;

  Parsers() { std::ignore = tree_parser.allocate(kib, max_json_depth + 1); }

  bool find(std::string_view pointer, simdjson::ondemand::value& value) {
    padded.reserve(json.size() + simdjson::SIMDJSON_PADDING);
    padded.assign(json);
    return lazy_parser.iterate(padded, padded.capacity()).get(lazy) == simdjson::SUCCESS &&
           lazy.at_pointer(pointer).get(value) == simdjson::SUCCESS;
  }
};

JsonReader::JsonReader() = default;
JsonReader::JsonReader(JsonReader&&) noexcept = default;
JsonReader& JsonReader::operator=(JsonReader&&) noexcept = default;
JsonReader::~JsonReader() = default;

std::optional<std::string> JsonReader::load(std::string_view json) {
  // The parsers keep memory for the largest document that they have seen.
  if (!parsers_ || (parsers_->json.size() > mib && json.size() < mib)) {
    parsers_ = std::make_unique<Parsers>();
  }
  parsers_->json = json;
  simdjson::dom::element tree;
  if (parsers_->tree_parser.parse(json.data(), json.size()).get(tree) == simdjson::SUCCESS) {
    parsers_->tree = tree;
    return std::nullopt;
  }
  parsers_->tree.reset();
  return strict_verdict(json);
}

std::optional<std::string_view> JsonReader::field(std::string_view pointer) {
  std::string_view text;
  if (parsers_->tree) {
    simdjson::dom::element value;
    if (parsers_->tree->at_pointer(pointer).get(value) != simdjson::SUCCESS) return std::nullopt;
    if (value.get(text) == simdjson::SUCCESS) return text;
  } else if (simdjson::ondemand::value value;
             parsers_->find(pointer, value) && value.get(text) == simdjson::SUCCESS) {
    return text;
  }
  const auto written = source(pointer);
  return written == "null" ? std::nullopt : written;
}

std::optional<std::string_view> JsonReader::source(std::string_view pointer) {
  if (pointer.empty()) return without_space(parsers_->json);
  simdjson::ondemand::value value;
  std::string_view text;
  if (!parsers_->find(pointer, value) ||
      simdjson::to_json_string(value).get(text) != simdjson::SUCCESS) {
    return std::nullopt;
  }
  return without_space(text);
}

std::size_t JsonReader::member_count() const {
  simdjson::dom::object object;
  return parsers_->tree && parsers_->tree->get(object) == simdjson::SUCCESS ? object.size() : 0;
}

bool JsonReader::each_element(std::string_view pointer,
                              const std::function<void(std::string_view)>& visit) {
  simdjson::ondemand::value value;
  simdjson::ondemand::array array;
  if (!parsers_->find(pointer, value) || value.get(array) != simdjson::SUCCESS) return false;
  for (auto element : array) {
    std::string_view text;
    if (simdjson::to_json_string(element).get(text) != simdjson::SUCCESS) return false;
    visit(without_space(text));
  }
  return true;
}

bool is_json_pointer(std::string_view text) {
  if (!text.starts_with('/')) return false;
  for (auto at = text.find('~'); at != std::string_view::npos; at = text.find('~', at + 1)) {
    if (text.substr(at + 1, 1) != "0" && text.substr(at + 1, 1) != "1") return false;
  }
  return true;
}

std::string minified(std::string_view json) {
  std::string out(json.size() + simdjson::SIMDJSON_PADDING, '\0');
  std::size_t size = 0;
  std::ignore = simdjson::minify(json.data(), json.size(), out.data(), size);
  out.resize(size);
  return out;
}

}  // namespace spillway::text
