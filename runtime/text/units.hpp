#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "spillway/time.hpp"

namespace spillway::text {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = kib * kib;

/// Any duration up to this can be added to a time.
inline constexpr Duration longest_duration = std::chrono::hours{24 * 36525};
inline Duration bounded(Duration duration) {
  return std::clamp(duration, -longest_duration, longest_duration);
}
inline double seconds_of(Duration duration) {
  return std::chrono::duration<double>{duration}.count();
}

/// Nothing unless all of `text` is one.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

/// `250ms`, `1.5s`, `1h30m`. Nothing if a unit is missing or the sum is over 100 years.
std::optional<Duration> parse_duration(std::string_view text);

/// `512B`, `16MiB`, `1.5GB`. Nothing if the unit is missing.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// RFC 3339, such as `2027-01-02T03:04:05Z`.
std::optional<Time> parse_time(const std::string& text);

/// The two largest units, such as `1h30m`.
std::string format_duration(Duration duration);
std::string format_size(std::uint64_t bytes);
/// RFC 3339 in UTC, to the millisecond.
std::string format_time(Time time);
/// `1 event`, `2 events`.
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace spillway::text
