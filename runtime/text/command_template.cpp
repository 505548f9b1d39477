#include "text/command_template.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "text/escape.hpp"

namespace spillway::text {
namespace {

constexpr std::size_t longest_argument = 128 * 1024 - 1;  // Linux's MAX_ARG_STRLEN

bool is_shell(const std::string& argument) {
  constexpr std::array shells{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "fish"};
  const auto name = std::filesystem::path{argument}.filename();
  return std::find(shells.begin(), shells.end(), name) != shells.end();
}

/// Whether a shell reads argument `index` as code, also behind a wrapper such as `env` or `nice`.
bool is_shell_script(const Command& command, std::size_t index) {
  bool in_options = false;
  bool reads_script = false;
  for (std::size_t i = 0; i < index; ++i) {
    const std::string& argument = command[i];
    if (!in_options) {
      in_options = is_shell(argument);
      reads_script = false;
    } else if (!argument.starts_with('-') && !argument.starts_with('+')) {
      in_options = false;
    } else if (!argument.starts_with("--")) {
      reads_script = reads_script || argument.find('c') != std::string::npos;
      const bool takes_value = argument.ends_with('o') || argument.ends_with('O');
      if (takes_value) ++i;
    }
  }
  return in_options && reads_script;
}

void check_path(std::string_view value) {
  const std::filesystem::path path{value};
  if (path.empty() || path.is_absolute() ||
      std::find(path.begin(), path.end(), "..") != path.end()) {
    throw TemplateError{fmt::format(
        "'{}' is no safe path: it must be relative, not empty, and without '..'", excerpt(value))};
  }
}

}  // namespace

CommandTemplate::CommandTemplate(const Command& command)
    : options_end_(static_cast<std::size_t>(std::find(command.begin(), command.end(), "--") -
                                            command.begin())) {
  for (std::size_t i = 0; i < command.size(); ++i) {
    for (const Piece& piece : arguments_.emplace_back(parse(command[i]))) {
      if (!piece.hole) continue;
      if (i == 0) throw TemplateError{"a template cannot choose the program to run"};
      if (is_shell_script(command, i)) {
        throw TemplateError{
            "a template cannot stand in a shell script, where an event could run as code; pass it "
            R"(as an argument: [sh, -c, 'tool "$1"', --, "{{}}"])"};
      }
      has_holes_ = true;
      reads_fields_ = reads_fields_ || !piece.text.empty();
    }
  }
}

CommandTemplate::Argument CommandTemplate::parse(std::string_view argument) {
  Argument pieces{Piece{}};
  while (!argument.empty()) {
    std::string_view inside = argument.starts_with("{{") ? argument.substr(2) : "none";
    inside.remove_prefix(std::min(inside.find_first_not_of(' '), inside.size()));
    const bool path = inside.starts_with("path:");
    if (path) inside.remove_prefix(5);
    if (!path && !inside.starts_with('/') && !inside.starts_with("}}")) {
      pieces.back().text += argument.front();
      argument.remove_prefix(1);
      continue;
    }
    const auto end = inside.find("}}");
    auto pointer = inside.substr(0, end);
    pointer = pointer.substr(0, pointer.find_last_not_of(' ') + 1);
    if (end == std::string_view::npos || (!pointer.empty() && !is_json_pointer(pointer))) {
      throw TemplateError{fmt::format("'{}' is no template; write {}", excerpt(argument),
                                      "{{}}, {{/field}} or {{path:/field}}")};
    }
    pieces.push_back({std::string{pointer}, true, path});
    pieces.emplace_back();
    argument = inside.substr(end + 2);
  }
  return pieces;
}

Command CommandTemplate::fill(std::string_view event, JsonReader& reader) const {
  if (reads_fields_) {
    if (const auto problem = reader.load(event)) throw TemplateError{*problem};
  }
  Command command;
  for (const Argument& pieces : arguments_) {
    command.push_back(fill(pieces, event, reader, command.size() > options_end_));
  }
  return command;
}

std::string CommandTemplate::fill(const Argument& pieces, std::string_view event,
                                  JsonReader& reader, bool options_ended) {
  std::string argument;
  for (const Piece& piece : pieces) {
    if (!piece.hole) {
      argument += piece.text;
      continue;
    }
    const auto value = piece.text.empty() ? event : reader.field(piece.text);
    if (!value) throw TemplateError{fmt::format("the event has no field {}", piece.text)};
    if (piece.path) check_path(*value);
    argument += *value;
  }
  if (!options_ended && argument.starts_with('-') && pieces.front().text.empty()) {
    throw TemplateError{
        fmt::format("'{}' would be read as an option; put -- before the template to allow it",
                    excerpt(argument))};
  }
  if (argument.find('\0') != std::string::npos) throw TemplateError{"an argument holds a NUL byte"};
  if (argument.size() > longest_argument) {
    throw TemplateError{"an argument is over the system's limit of 128KiB; use stdin"};
  }
  return argument;
}

}  // namespace spillway::text
