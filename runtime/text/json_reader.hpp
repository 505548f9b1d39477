#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::text {

inline constexpr std::size_t max_json_depth = 512;

/// Reads JSON without changing a digit of it. For one thread at a time.
class JsonReader {
 public:
  JsonReader();
  JsonReader(JsonReader&&) noexcept;
  JsonReader& operator=(JsonReader&&) noexcept;
  ~JsonReader();

  /// Makes `json` the current document, which must outlive its use. Returns what is wrong with it.
  std::optional<std::string> load(std::string_view json);

  /// The text at a JSON Pointer: a string's content, or any other value as it was written.
  /// Nothing if it is missing or null. Valid until the next call.
  std::optional<std::string_view> field(std::string_view pointer);

  /// The value at a JSON Pointer as it was written, quotes and all. Valid until the next call.
  std::optional<std::string_view> source(std::string_view pointer);

  /// How many members the document has, if it is an object and that is quick to tell; or else 0.
  [[nodiscard]] std::size_t member_count() const;

  /// Visits the source of each element. False if there is no array at `pointer`.
  bool each_element(std::string_view pointer, const std::function<void(std::string_view)>& visit);

 private:
  struct Parsers;
  std::unique_ptr<Parsers> parsers_;
};

bool is_json_pointer(std::string_view text);

/// Valid JSON without its white space, so that it fits on one line.
std::string minified(std::string_view json);

}  // namespace spillway::text
