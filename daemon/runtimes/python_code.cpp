#include "daemon/runtimes/python_code.h"

#include <filesystem>

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

constexpr std::uint64_t kCodeUnit = 2;  // bytes

std::string as_utf8(const PythonCodeSeen::Text& text) {
  std::string result;
  if (text.width == 0 || text.width > sizeof(char32_t)) return result;
  for (ByteReader reader(text.characters); reader.rest().size() >= text.width;) {
    const auto character = static_cast<char32_t>(reader.number(text.width));
    // Python keeps a byte of a file's name that is not UTF-8 as a lone surrogate.
    const bool is_byte =
        character < 0x80 || character >> 11 == 0xd800 >> 11 || character > 0x10ffff;
    result += is_byte ? std::string(1, static_cast<char>(character))
                      : std::filesystem::path(std::u32string(1, character)).string();
  }
  return result;
}

class LineRuns {
 public:
  explicit LineRuns(std::vector<CodeLineRow>& rows) : rows_(rows) {}

  // The next `size` bytes of code have that line.
  void add(std::uint64_t size, std::int64_t line) {
    const auto known = static_cast<std::uint32_t>(line > 0 && line <= INT32_MAX ? line : 0);
    if (size > 0 && (rows_.empty() || rows_.back().line != known))
      rows_.push_back({.offset = end_, .line = known});
    end_ = end_ + size;
  }

 private:
  std::vector<CodeLineRow>& rows_;
  FileOffset end_{};
};

// 3.9: each pair says after how many bytes the line changes, and by how much.
void decode_lnotab(ByteReader table, std::int64_t line, bool is_whole, LineRuns& runs) {
  while (table.rest().size() >= 2) {
    runs.add(table.read<std::uint8_t>(), line);
    line += table.read<std::int8_t>();
  }
  runs.add(kCodeUnit, is_whole ? line : 0);
}

// 3.10: each pair has a size, and the change of line that comes before those bytes.
void decode_pairs(ByteReader table, std::int64_t line, LineRuns& runs) {
  constexpr std::int8_t kNoLine = -128;
  while (table.rest().size() >= 2) {
    const auto size = table.read<std::uint8_t>();
    const auto change = table.read<std::int8_t>();
    if (change != kNoLine) line += change;
    runs.add(size, change != kNoLine ? line : 0);
  }
}

// Six bits a byte, the lowest first; and the lowest bit of all is the sign.
std::int64_t signed_varint(std::string_view bytes) {
  constexpr std::size_t kLongest = 6;
  std::int64_t value = 0;
  for (std::size_t i = 0; i < std::min(bytes.size(), kLongest); ++i) {
    value |= std::int64_t{bytes[i] & 0x3f} << (6 * i);
    if ((bytes[i] & 0x40) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// From 3.11: only an entry's first byte has its top bit set. It holds the entry's form and size.
void decode_locations(std::string_view table, std::int64_t line, LineRuns& runs) {
  enum { kSameLine = 10, kWithoutColumns = 13, kLongForm = 14, kNoLocation = 15 };
  bool has_had_a_line = false;
  for (std::size_t i = 0; i < table.size(); ++i) {
    const auto first = static_cast<std::uint8_t>(table[i]);
    if (first < 0x80) continue;
    const int form = first >> 3 & 0xf;
    if (form == kWithoutColumns || form == kLongForm) {
      line += signed_varint(table.substr(i + 1));
    } else if (form > kSameLine && form < kWithoutColumns) {
      line += form - kSameLine;
    }
    // What sets up a function's cells has no location, and belongs to its first line.
    has_had_a_line |= form != kNoLocation;
    runs.add(((first & 7) + 1) * kCodeUnit, form == kNoLocation && has_had_a_line ? 0 : line);
  }
}

}  // namespace

DescribedCode decode_python_code(const PythonCodeSeen::Contents& contents) {
  DescribedCode code{{.language = Language::kPython,
                      .name = as_utf8(contents.name),
                      .file = as_utf8(contents.file),
                      .first_line = contents.first_line}};
  const std::string_view table = contents.line_table;
  LineRuns runs(code.lines);
  if (contents.minor_version == 9) {
    decode_lnotab(ByteReader(table), contents.first_line, contents.has_whole_table, runs);
    return code;
  }
  if (contents.minor_version == 10) {
    decode_pairs(ByteReader(table), contents.first_line, runs);
  } else {
    decode_locations(table, contents.first_line, runs);
  }
  runs.add(kCodeUnit, 0);
  return code;
}

}  // namespace opsample
