#include "libsample/base/text.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <numeric>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "libsample/base/format.h"

namespace opsample {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

// Debian builds Abseil with a string_view of its own.
absl::string_view for_abseil(std::string_view text) { return {text.data(), text.size()}; }

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lower_case(std::string_view text) { return absl::AsciiStrToLower(for_abseil(text)); }

std::string upper_case(std::string_view text) { return absl::AsciiStrToUpper(for_abseil(text)); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(std::span<const std::string> items, std::string_view separator) {
  return absl::StrJoin(items, for_abseil(separator));
}

std::string_view field_of(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos && trim(line.substr(0, colon)) == key) {
      return trim(line.substr(colon + 1));
    }
  }
  return {};
}

std::string_view take_word(std::string_view& text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  const char* start = std::ranges::find_if_not(text, is_blank);
  const char* end = std::find_if(start, text.end(), is_blank);
  text = {end, text.end()};
  return {start, end};
}

std::vector<std::string> split_list(std::string_view list, Brackets brackets) {
  std::vector<std::string> items;
  bool continues = false;
  std::ptrdiff_t open_brackets = 0;
  for (std::string_view part : split(list, ',')) {
    if (continues) {
      items.back().back() = ',';
      items.back() += part;
    } else if (open_brackets > 0) {
      items.back().append(",").append(part);
    } else {
      items.emplace_back(part);
      open_brackets = 0;
    }
    for (std::size_t i = 0; brackets == Brackets::kHoldCommas && i < part.size(); ++i) {
      const bool is_operator =
          part.substr(0, i).ends_with("operator") || part.substr(0, i).ends_with("operator<");
      open_brackets += part[i] == '(' || (part[i] == '<' && !is_operator) ? 1 : 0;
      open_brackets -= (part[i] == ')' || part[i] == '>') && open_brackets > 0 ? 1 : 0;
    }
    continues = part.ends_with('\\');
  }
  for (std::string& item : items) item = std::string(trim(item));
  std::erase(items, "");
  return items;
}

std::string join_list(std::span<const std::string> items) {
  return absl::StrJoin(items, ",", [](std::string* list, const std::string& item) {
    *list += absl::StrReplaceAll(item, {{",", "\\,"}});
  });
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  return parse_integer<std::uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
}

std::string_view without_line_end(std::string_view line) {
  return line.substr(0, line.find_last_not_of("\r\n") + 1);
}

std::string printable_line(std::string_view line) {
  std::vector<std::string> pieces;
  for (const std::string_view piece : split(without_line_end(line), '\t'))
    pieces.push_back(printable(piece));
  return join(pieces, "\t");
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  if (cell.find_first_of("=+-@") == 0) cell.insert(0, 1, '\'');
  if (cell.find_first_of(",\";") == std::string::npos) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

std::string hex_string(std::string_view bytes) { return absl::BytesToHexString(for_abseil(bytes)); }

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool glob_matches(const std::string& pattern, std::string_view text) {
  return pattern == text || ::fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

bool path_matches(const std::string& pattern, std::string_view path) {
  return glob_matches(pattern, pattern.find('/') == std::string::npos ? base_name(path) : path);
}

std::string printable(std::string_view bytes) {
  const std::string text = as_utf8(bytes);
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // the C1 controls, in UTF-8
      result += fmt::format("\\xc2\\x{:02x}", next);
      ++i;
    } else if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string single_quoted(std::string_view text) {
  return "'" + absl::StrReplaceAll(for_abseil(text), {{"'", "'\\''"}}) + "'";
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-+./:=,@%").find(c) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, is_plain) ? std::string(text)
                                                              : single_quoted(text);
}

std::string counted(unsigned long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> nearest_words(std::string_view word,
                                       std::span<const std::string> candidates) {
  const std::string wanted = lower_case(word.substr(0, 256));
  const std::size_t most = 1 + wanted.size() / 4;
  std::vector<std::pair<std::size_t, std::string>> near;
  for (const std::string& candidate : candidates) {
    const std::string offered = lower_case(candidate);
    const bool is_part = wanted.size() > 2 && offered.find(wanted) != std::string::npos;
    if (!is_part &&
        (offered.size() > wanted.size() + most || wanted.size() > offered.size() + most))
      continue;
    const std::size_t distance = edit_distance(wanted, offered);
    if (is_part || distance <= most) near.emplace_back(distance, candidate);
  }
  std::ranges::sort(near);
  std::vector<std::string> words;
  for (const auto& [distance, candidate] : near) {
    if (words.size() < 3 && (words.empty() || words.back() != candidate)) {
      words.push_back(candidate);
    }
  }
  return words;
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace opsample
