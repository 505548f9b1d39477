#pragma once

#include <string>
#include <string_view>

#include "spillway/topology.hpp"

// Users' text stays text: these functions make any bytes safe for the place where they go.
namespace spillway::text {

bool is_utf8(std::string_view bytes);

/// For a terminal or a log line: control characters and invalid UTF-8 become escapes.
std::string printable(std::string_view bytes);

/// The start of `bytes`, printable, with `...` if some is left out.
std::string excerpt(std::string_view bytes, std::size_t length = 60);

/// Replaces what is not UTF-8.
std::string valid_utf8(std::string_view bytes);

std::string base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

void append_json_string(std::string& out, std::string_view bytes);
void append_json_string_or_null(std::string& out, std::string_view bytes);

/// An event's data as a JSON value: itself, a string, or a base64 string.
void append_json_data(std::string& out, Format format, std::string_view data);

}  // namespace spillway::text
