#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "spillway/error.hpp"
#include "spillway/records.hpp"

// The binary form of stored and transmitted structs; docs/storage.md describes it. A struct takes
// part by having `members(value)`, which ties its members in order. Members may be added at the
// end: older bytes leave them at their defaults.
namespace spillway::core {

inline void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

inline void put_bytes(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  if (!bytes.empty()) out.append(bytes);
}

class DamagedRecord : public StoreError {
 public:
  DamagedRecord() : StoreError{"a stored record is damaged"} {}
};

/// Apart, so that the functions which may call it are small enough to inline.
[[noreturn, gnu::noinline]] inline void throw_damaged() { throw DamagedRecord{}; }

inline std::uint64_t take_varint(std::string_view& in) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(in.front());
    in.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  throw_damaged();
}

inline std::string_view take_bytes(std::string_view& in) {
  const auto size = take_varint(in);
  if (size > in.size()) throw_damaged();
  const std::string_view bytes{in.data(), size};
  in.remove_prefix(size);
  return bytes;
}

inline auto members(Attempt& a) {
  return std::tie(a.started, a.duration, a.outcome, a.exit_code, a.signal, a.error);
}
inline auto members(Notice& n) { return std::tie(n.time, n.kind, n.route, n.message); }
inline auto members(DeadFilter& f) {
  return std::tie(f.events, f.reason, f.key, f.since, f.until, f.error);
}

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <class T>
concept Sequence = std::is_same_v<T, std::vector<typename T::value_type>>;

template <class T>
concept Shared = std::is_same_v<T, std::shared_ptr<typename T::element_type>>;
/// A view that is read points into the bytes that it came from.
template <class T>
concept Text = std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>;

template <class T>
void put(std::string& out, const T& value) {
  if constexpr (Number<T>) {
    put_varint(out, static_cast<std::uint64_t>(value));
  } else if constexpr (std::is_same_v<T, Duration>) {
    put(out, value.count());
  } else if constexpr (std::is_same_v<T, Time>) {
    put(out, value.time_since_epoch());
  } else if constexpr (Text<T>) {
    put_bytes(out, value);
  } else if constexpr (Optional<T> || Shared<T>) {
    put(out, static_cast<bool>(value));
    if (value) put(out, *value);
  } else if constexpr (Sequence<T>) {
    put(out, value.size());
    for (const auto& element : value) put(out, element);
  } else {
    std::string body;
    // `members` serves reading too, so it takes a mutable value. Nothing is changed here.
    std::apply([&](const auto&... member) { (put(body, member), ...); },
               members(const_cast<T&>(value)));
    put_bytes(out, body);
  }
}

template <class T>
void take(std::string_view& in, T& value) {
  if constexpr (Number<T>) {
    value = static_cast<T>(take_varint(in));
  } else if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, Time>) {
    value = T{Duration{static_cast<std::int64_t>(take_varint(in))}};
  } else if constexpr (Text<T>) {
    value = take_bytes(in);
  } else if constexpr (Optional<T>) {
    value.reset();
    if (take_varint(in) != 0) take(in, value.emplace());
  } else if constexpr (Shared<T>) {
    std::optional<std::remove_const_t<typename T::element_type>> held;
    take(in, held);
    value = held ? std::make_shared<typename T::element_type>(std::move(*held)) : nullptr;
  } else if constexpr (Sequence<T>) {
    value.clear();
    for (auto count = take_varint(in); count > 0; --count) take(in, value.emplace_back());
  } else {
    auto body = take_bytes(in);
    std::apply([&](auto&... member) { ((body.empty() ? void() : take(body, member)), ...); },
               members(value));
  }
}

template <class T>
std::string encode(const T& value) {
  std::string out;
  put(out, value);
  return out;
}

/// No bytes give a default value. Throws StoreError if they are damaged.
template <class T>
T decode(std::string_view bytes) {
  T value{};
  if (!bytes.empty()) take(bytes, value);
  return value;
}

}  // namespace spillway::core
