#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace spillway::text {

struct Line {
  std::string_view text;  ///< Without its LF or CRLF. Only the start, if `cut`.
  std::uint64_t size;     ///< The bytes that it took in the input, line end included.
  bool cut;               ///< It was longer than the limit.
};

/// Cuts a byte stream into lines, and keeps at most `limit` bytes of any one.
class LineSplitter {
 public:
  explicit LineSplitter(std::size_t limit) : limit_{limit} {}

  /// Calls `take(Line)` for each line that `bytes` completes.
  template <class Take>
  void feed(std::string_view bytes, Take&& take) {
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      if (held_size_ == 0) {
        take(line(bytes.substr(0, end), end + 1));
      } else {
        hold(bytes.substr(0, end));
        ++held_size_;
        finish(take);
      }
      bytes.remove_prefix(end + 1);
    }
    hold(bytes);
  }

  /// Ends the input: what is held is a last line.
  template <class Take>
  void finish(Take&& take) {
    if (held_size_ == 0) return;
    const std::string text = std::exchange(held_, {});
    take(line(text, std::exchange(held_size_, 0)));
  }

  /// The bytes since the last complete line.
  [[nodiscard]] std::uint64_t held() const { return held_size_; }

  /// The start of those.
  [[nodiscard]] std::string_view held_text() const { return held_; }

 private:
  // Two bytes past the limit tell a full line with CRLF from one that is too long.
  void hold(std::string_view bytes) {
    held_.append(bytes.substr(0, limit_ + 2 - held_.size()));
    held_size_ += bytes.size();
  }

  [[nodiscard]] Line line(std::string_view text, std::uint64_t size) const {
    if (text.ends_with('\r')) text.remove_suffix(1);
    return {text.substr(0, limit_), size, text.size() > limit_};
  }

  std::size_t limit_;
  std::string held_;
  std::uint64_t held_size_ = 0;
};

inline bool is_blank(std::string_view line) {
  return std::all_of(line.begin(), line.end(), [](char c) { return c == ' ' || c == '\t'; });
}

inline std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

inline bool has_utf16_bom(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

}  // namespace spillway::text
