#include "libsample/terminal/text_layout.h"

#include <unistr.h>
#include <uniwidth.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/types.h"

namespace opsample {
namespace {

constexpr std::string_view kEllipsis = "…";

const std::uint8_t* units_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

std::size_t width_of(ucs4_t character) {
  return static_cast<std::size_t>(std::max(::uc_width(character, "UTF-8"), 0));
}

// The longest start, and the longest end, that fit.
std::string_view head_of(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  for (ucs4_t next = 0; end < text.size();) {
    const auto bytes = ::u8_mbtouc(&next, units_of(text) + end, text.size() - end);
    if (width_of(next) > width) break;
    width -= width_of(next);
    end += static_cast<std::size_t>(bytes);
  }
  return text.substr(0, end);
}

std::string_view tail_of(std::string_view text, std::size_t width) {
  const std::uint8_t* start = units_of(text) + text.size();
  ucs4_t next = 0;
  while (const std::uint8_t* before = ::u8_prev(&next, start, units_of(text))) {
    if (width_of(next) > width) break;
    width -= width_of(next);
    start = before;
  }
  return text.substr(static_cast<std::size_t>(start - units_of(text)));
}

std::string cut(std::string_view text, std::size_t width, std::size_t head) {
  if (head_of(text, width).size() == text.size()) return std::string(text);
  if (width == 0) return {};
  head = std::min(head, width - 1);
  return fmt::format("{}{}{}", head_of(text, head), kEllipsis, tail_of(text, width - 1 - head));
}

}  // namespace

std::size_t display_width(std::string_view text) {
  return static_cast<std::size_t>(::u8_width(units_of(text), text.size(), "UTF-8"));
}

std::string cut_end(std::string_view text, std::size_t width) { return cut(text, width, width); }

std::string cut_start(std::string_view text, std::size_t width) { return cut(text, width, 0); }

std::string cut_middle(std::string_view text, std::size_t width) {
  return cut(text, width, width / 2);
}

std::string wrapped(std::string_view text, std::size_t width, std::size_t indent) {
  constexpr std::size_t kWidestCharacter = 2;
  width = std::max(width, indent + kWidestCharacter);
  std::string lines;
  for (std::size_t margin = 0; !text.empty() || lines.empty(); margin = indent) {
    std::string_view line = head_of(text, width - margin);
    const std::size_t blank = text.substr(0, line.size() + 1).rfind(' ');
    if (line.size() < text.size() && blank != std::string_view::npos && blank > line.size() / 3)
      line = line.substr(0, blank);
    lines.append(margin, ' ').append(line).append("\n");
    text.remove_prefix(std::min(text.find_first_not_of(' ', line.size()), text.size()));
  }
  return lines;
}

std::string without_tabs(std::string_view line, std::size_t tab_width) {
  std::string result;
  std::size_t column = 0;
  for (const std::string_view piece : split(line, '\t')) {
    const std::size_t blanks = piece.data() == line.data() ? 0 : tab_width - column % tab_width;
    result.append(blanks, ' ').append(piece);
    column += blanks + display_width(piece);
  }
  return result;
}

std::string bar_of(double part, std::size_t width) {
  constexpr std::array kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  auto eighths = static_cast<std::size_t>(
      std::lround(std::clamp(part, 0.0, 1.0) * 8 * static_cast<double>(width)));
  std::string bar;
  for (; eighths >= 8; eighths -= 8) bar += "█";
  return bar + kEighths.at(eighths);
}

std::string inked(std::string_view text, Ink ink) {
  constexpr std::array kCodes{"", "2", "1", "33", "31", "36"};
  if (ink == Ink::kPlain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(raw(ink)), text);
}

}  // namespace opsample
