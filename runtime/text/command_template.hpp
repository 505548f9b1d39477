#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "spillway/topology.hpp"
#include "text/json_reader.hpp"

namespace spillway::text {

/// A template is malformed or unsafe, or an event cannot fill it.
class TemplateError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A command whose arguments may hold `{{}}`, `{{/pointer}}`, `{{path:}}` and `{{path:/pointer}}`.
/// Other text in double braces, such as Docker's `{{.Name}}`, is left alone.
class CommandTemplate {
 public:
  /// Throws TemplateError if an event's text would choose the program or be read by a shell.
  explicit CommandTemplate(const Command& command);

  [[nodiscard]] bool has_holes() const { return has_holes_; }
  [[nodiscard]] bool reads_fields() const { return reads_fields_; }

  /// Throws TemplateError if the event lacks a field, or its text would act as more than text.
  [[nodiscard]] Command fill(std::string_view event, JsonReader& reader) const;

 private:
  struct Piece {
    std::string text;  ///< A hole's pointer, or literal text.
    bool hole = false;
    bool path = false;
  };
  using Argument = std::vector<Piece>;

  static Argument parse(std::string_view argument);
  static std::string fill(const Argument& pieces, std::string_view event, JsonReader& reader,
                          bool options_ended);

  std::vector<Argument> arguments_;
  std::size_t options_end_;
  bool has_holes_ = false;
  bool reads_fields_ = false;
};

}  // namespace spillway::text
