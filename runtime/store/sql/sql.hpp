#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "spillway/time.hpp"

// What the two SQL stores have in common. Their tables are alike, so most statements stand once.
namespace spillway::store::sql {

/// One parameter. Text must outlive the statement.
struct Value {
  static constexpr std::int64_t null_integer = INT64_MIN;
  using Integers = std::vector<std::int64_t>;
  /// A null pointer in it stands for NULL.
  using Texts = std::vector<std::string_view>;

  Value() = default;
  template <class From>
  Value(const From& from) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_integral_v<From> || std::is_enum_v<From>) {
      held = static_cast<std::int64_t>(from);
    } else if constexpr (std::is_same_v<From, Time>) {
      held = from.time_since_epoch().count();
    } else if constexpr (std::is_same_v<From, Duration>) {
      held = from.count();
    } else if constexpr (std::is_convertible_v<From, std::string_view>) {
      held = std::string_view{from};
    } else if constexpr (std::is_same_v<From, Integers> || std::is_same_v<From, Texts>) {
      held = &from;
    } else if (from) {
      *this = Value{*from};
    }
  }

  std::variant<std::monostate, std::int64_t, std::string_view, const Integers*, const Texts*> held;
};
using Values = std::vector<Value>;

/// The text of its columns is valid until the next row.
class Row {
 public:
  virtual ~Row() = default;

  [[nodiscard]] virtual bool is_null(int column) const = 0;
  /// 0 for NULL.
  [[nodiscard]] virtual std::uint64_t number(int column) const = 0;
  [[nodiscard]] virtual std::string_view bytes(int column) const = 0;

  /// As the type that it is stored in.
  [[nodiscard]] virtual Value value(int column) const = 0;

  [[nodiscard]] Time time(int column) const { return Time{Duration{number(column)}}; }
  [[nodiscard]] std::string text(int column) const { return std::string{bytes(column)}; }
};

/// Runs single statements, each of them atomic. They must be literals, in which parameters are
/// `$1`, `$2` and so on, first used in that order.
class Database {
 public:
  static constexpr std::size_t page_bytes = std::size_t{2} << 20U;
  using Visit = std::function<void(const Row&)>;

  virtual ~Database() = default;

  /// If `paged`, it stops once the last column, which is named `data`, has filled a page.
  virtual void select(const char* sql, const Values& values, const Visit& visit, bool paged) = 0;
  /// Synced. Returns the first column of the first row, or 0.
  virtual std::uint64_t change(const char* sql, const Values& values) = 0;

  template <class Convert>
  auto all(const char* sql, const Values& values, Convert convert, bool paged = false) {
    std::vector<std::invoke_result_t<Convert, const Row&>> found;
    select(
        sql, values, [&](const Row& row) { found.push_back(convert(row)); }, paged);
    return found;
  }

  template <class Convert>
  auto first(const char* sql, const Values& values, Convert convert) {
    auto found = all(sql, values, convert);
    return found.empty() ? std::nullopt : std::optional{std::move(found.front())};
  }
};

inline std::string first_text(const Row& row) { return row.text(0); }

}  // namespace spillway::store::sql
