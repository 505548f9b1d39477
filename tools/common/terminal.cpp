#include "common/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <sstream>

#include "system/fd.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::tools {

void print(std::string_view text) {
  if (!system::write_all(STDOUT_FILENO, text)) system::fail("cannot write to standard output");
}

void print_line(std::string_view text) { print(std::string{text} + '\n'); }

void complain(std::string_view message) {
  std::istringstream lines{std::string{message}};
  for (std::string line; std::getline(lines, line);) {
    system::write_all(STDERR_FILENO, fmt::format("{}: {}\n", program_invocation_short_name,
                                                 text::printable(line)));
  }
}

std::string coloured_state(const std::string& text, const std::string& state) {
  static const std::map<std::string, int> colours{
      {"running", 32}, {"paused", 33}, {"stopped", 33}, {"outage", 31}, {"restarting", 31}};
  const char* no_colour = std::getenv("NO_COLOR");
  const bool wanted = ::isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0');
  return wanted && colours.contains(state)
             ? fmt::format("\033[{}m{}\033[0m", colours.at(state), text)
             : text;
}

void Table::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = cell.empty() ? "-" : text::printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::vector<std::size_t> widths(rows_[0].size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string out;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const auto cell = fmt::format("{:<{}}", row[i], widths[i]);
      out += rows_[0][i] == "STATE" ? coloured_state(cell, row[i]) : cell;
      out += i + 1 < row.size() ? "  " : "\n";
    }
  }
  return out;
}

ProgressLine::ProgressLine() : is_terminal_{::isatty(STDERR_FILENO) != 0} {}

void ProgressLine::show(const std::string& what, std::uint64_t count,
                        std::optional<double> fraction) {
  next_ = system::steady_now() + std::chrono::milliseconds{200};
  const double seconds = text::seconds_of(elapsed());
  std::string line =
      fmt::format("\r\033[K{}, {:.0f}/s", what, static_cast<double>(count) / seconds);
  if (fraction && *fraction > 0) {
    const std::chrono::seconds left{std::llround(seconds * (1 - *fraction) / *fraction)};
    line += fmt::format(", {:.0f}%, about {} left", *fraction * 100, text::format_duration(left));
  }
  shown_ = system::write_all(STDERR_FILENO, line + '\r');
}

void ProgressLine::clear() {
  if (std::exchange(shown_, false)) system::write_all(STDERR_FILENO, "\033[K");
}

}  // namespace spillway::tools
