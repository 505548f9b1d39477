#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "system/clock.hpp"

namespace spillway::tools {

/// Writes to standard output. Throws Error if that fails.
void print(std::string_view text);
void print_line(std::string_view text);
/// Writes a message to standard error, with the program's name. Control characters are escaped.
void complain(std::string_view message);

/// `text` in the colour of a state, if standard output is a terminal and NO_COLOR is not set.
std::string coloured_state(const std::string& text, const std::string& state);

/// Columns of users' text, made safe for a terminal. A column named STATE is coloured.
class Table {
 public:
  explicit Table(std::vector<std::string> headings) : rows_{std::move(headings)} {}

  void add(std::vector<std::string> row);
  [[nodiscard]] std::size_t size() const { return rows_.size() - 1; }
  [[nodiscard]] std::string text() const;
  /// The text so far. Later rows make a new table.
  std::string take_text() {
    std::string taken = text();
    rows_.resize(1);
    return taken;
  }

 private:
  std::vector<std::vector<std::string>> rows_;
};

/// One line on standard error that is written over, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine() { clear(); }

  [[nodiscard]] bool is_shown() const { return is_terminal_; }
  /// True a few times a second, and never if there is no terminal.
  [[nodiscard]] bool is_due() const { return is_terminal_ && system::steady_now() >= next_; }
  /// Adds the rate, and with `fraction` done, an estimate of the time left.
  void show(const std::string& what, std::uint64_t count, std::optional<double> fraction);
  void clear();
  [[nodiscard]] Duration elapsed() const { return system::steady_now() - began_; }

 private:
  bool is_terminal_;
  bool shown_ = false;
  system::Instant began_ = system::steady_now();
  system::Instant next_ = began_ + std::chrono::milliseconds{200};
};

}  // namespace spillway::tools
