#include "text/escape.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/json/serialize.hpp>
#include <boost/locale/utf.hpp>

namespace spillway::text {
namespace {

namespace utf = boost::locale::utf;
namespace radix = boost::beast::detail::base64;

/// Calls `visit(code_point, bytes)` for each character, with `utf::illegal` for a stray byte.
template <class Visit>
void each_character(std::string_view bytes, Visit visit) {
  while (!bytes.empty()) {
    const auto* next = bytes.begin();
    const auto code = utf::utf_traits<char>::decode(next, bytes.end());
    const bool valid = code != utf::illegal && code != utf::incomplete;
    const auto size = valid ? static_cast<std::size_t>(next - bytes.begin()) : 1;
    visit(valid ? code : utf::illegal, bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
}

bool is_plain_ascii(char c) { return c >= ' ' && c <= '~'; }

}  // namespace

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

std::string printable(std::string_view bytes) {
  if (std::all_of(bytes.begin(), bytes.end(), is_plain_ascii)) return std::string{bytes};
  std::string out;
  each_character(bytes, [&](utf::code_point code, std::string_view character) {
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (code == '\n') {
      out += "\\n";
    } else if (code == '\t') {
      out += "\\t";
    } else if (code == utf::illegal || control || reorders) {
      for (const char c : character) out += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      out += character;
    }
  });
  return out;
}

std::string excerpt(std::string_view bytes, std::size_t length) {
  if (bytes.size() <= length) return printable(bytes);
  while (length > 0 && utf::utf_traits<char>::is_trail(bytes[length])) --length;
  return printable(bytes.substr(0, length)) + "...";
}

std::string valid_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return std::string{bytes};
  std::string out;
  each_character(bytes, [&](utf::code_point code, std::string_view character) {
    out += code == utf::illegal ? "\xEF\xBF\xBD" : character;
  });
  return out;
}

std::string base64(std::string_view bytes) {
  std::string out(radix::encoded_size(bytes.size()), '\0');
  radix::encode(out.data(), bytes.data(), bytes.size());
  return out;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string out(text.size(), '\0');
  const auto [written, read] = radix::decode(out.data(), text.data(), text.size());
  if (text.find_first_not_of('=', read) != std::string_view::npos) return std::nullopt;
  out.resize(written);
  return out;
}

void append_json_string(std::string& out, std::string_view bytes) {
  const auto needs_no_escape = [](char c) { return is_plain_ascii(c) && c != '"' && c != '\\'; };
  if (std::all_of(bytes.begin(), bytes.end(), needs_no_escape)) {
    out.append(1, '"').append(bytes).append(1, '"');
  } else {
    out += boost::json::serialize(boost::json::string_view{valid_utf8(bytes)});
  }
}

void append_json_string_or_null(std::string& out, std::string_view bytes) {
  bytes.empty() ? void(out += "null") : append_json_string(out, bytes);
}

void append_json_data(std::string& out, Format format, std::string_view data) {
  if (format == Format::json) {
    out += data;
  } else {
    append_json_string(out, format == Format::text ? data : base64(data));
  }
}

}  // namespace spillway::text
