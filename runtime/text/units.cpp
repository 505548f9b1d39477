#include "text/units.hpp"

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

namespace spillway::text {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

constexpr std::array<Unit, 6> time_units{
    {{"d", 864e8}, {"h", 36e8}, {"m", 6e7}, {"s", 1e6}, {"ms", 1e3}, {"us", 1}}};
constexpr std::array<Unit, 10> size_units{{{"TiB", 0x1p40},
                                           {"GiB", 0x1p30},
                                           {"MiB", 0x1p20},
                                           {"KiB", 0x1p10},
                                           {"B", 1},
                                           {"TB", 1e12},
                                           {"GB", 1e9},
                                           {"MB", 1e6},
                                           {"KB", 1e3},
                                           {"kB", 1e3}}};

/// Takes one number and its unit off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  if (text.empty() || text.front() < '0' || text.front() > '9') return std::nullopt;
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  text = {end, text.end()};
  if (text.starts_with(' ')) text.remove_prefix(1);
  const auto name = text.substr(0, text.find_first_of("0123456789"));
  text.remove_prefix(name.size());
  const auto unit =
      std::find_if(units.begin(), units.end(), [&](auto u) { return u.name == name; });
  if (unit == units.end()) return std::nullopt;
  return number * unit->size;
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  double total = 0;
  do {
    const auto part = take_quantity(text, time_units);
    if (!part) return std::nullopt;
    total += *part;
  } while (!text.empty());
  if (total > static_cast<double>(longest_duration.count())) return std::nullopt;
  return Duration{std::llround(total)};
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const auto size = take_quantity(text, size_units);
  if (!size || !text.empty() || *size > 0x1p62) return std::nullopt;
  return std::llround(*size);
}

std::optional<Time> parse_time(const std::string& text) {
  Time time;
  if (!cctz::parse("%Y-%m-%dT%H:%M:%E*S%Ez", text, cctz::utc_time_zone(), &time)) {
    return std::nullopt;
  }
  return time;
}

std::string format_duration(Duration duration) {
  auto rest = duration.count();
  for (std::size_t i = 0; i < time_units.size(); ++i) {
    const auto size = static_cast<std::int64_t>(time_units[i].size);
    if (rest < size) continue;
    if (size <= 1'000'000) {
      const double tenths = std::floor(static_cast<double>(rest) * 10 / time_units[i].size);
      return fmt::format("{}{}", tenths / 10, time_units[i].name);
    }
    const auto minor = rest % size / static_cast<std::int64_t>(time_units[i + 1].size);
    return fmt::format("{}{}", rest / size, time_units[i].name) +
           (minor == 0 ? "" : fmt::format("{}{}", minor, time_units[i + 1].name));
  }
  return "0s";
}

std::string format_size(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  for (const Unit& unit : size_units) {
    if (size < unit.size) continue;
    return fmt::format("{}{}", std::round(size * 10 / unit.size) / 10, unit.name);
  }
  return "0B";
}

std::string format_time(Time time) {
  return cctz::format("%Y-%m-%dT%H:%M:%E3SZ", time, cctz::utc_time_zone());
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace spillway::text
