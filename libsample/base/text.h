#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opsample {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr std::size_t kLongestSymbolName = 64 << 10;

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string_view without_line_end(std::string_view line);
std::string upper_case(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> items, std::string_view separator);
// Removes the first word, and the blanks before it, from `text`.
std::string_view take_word(std::string_view& text);

// The value of a "Key: value" line.
std::string_view field_of(std::string_view text, std::string_view key);

// The items of "a,b". "\," is a literal comma, and empty items are dropped.
enum class Brackets { kArePlain, kHoldCommas };  // as in "f(int, int),g<a, b>"
std::vector<std::string> split_list(std::string_view list, Brackets brackets = Brackets::kArePlain);
std::string join_list(std::span<const std::string> items);

// The whole of `text` as a number.
template <class T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// In decimal, or in hex after "0x".
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

std::string hex_string(std::string_view bytes);
std::string_view base_name(std::string_view path);
// Shell patterns, in which `*` also crosses `/`.
bool glob_matches(const std::string& pattern, std::string_view text);
// Whether a pattern with a `/` matches the path, or one without matches its base name.
bool path_matches(const std::string& pattern, std::string_view path);

// Bytes that are not UTF-8 become U+FFFD.
std::string as_utf8(std::string_view bytes);
// Users' text for a terminal or a line-based format: valid UTF-8, with control characters as \xNN.
std::string printable(std::string_view bytes);
// A line of source: the same, but without its line end, and with its tabs.
std::string printable_line(std::string_view line);

// Quoted where it must be, and never a formula to a spreadsheet.
std::string csv_cell(std::string_view text);
// One word for a command that the user is told to type.
std::string shell_word(std::string_view text);
// The same, but always in quotes.
std::string single_quoted(std::string_view text);
// "1 sample", "2 samples".
std::string counted(unsigned long long count, std::string_view noun);

// Up to three of `candidates` that `word` could be a misspelling of, nearest first.
std::vector<std::string> nearest_words(std::string_view word,
                                       std::span<const std::string> candidates);

std::optional<std::string> environment(const char* name);

}  // namespace opsample
