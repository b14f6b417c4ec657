#pragma once

// Printable text, measured in a terminal's columns.

#include <string>
#include <string_view>

namespace opsample {

std::size_t display_width(std::string_view text);

// Text that is too wide loses that part, and gets "…" in its place.
std::string cut_end(std::string_view text, std::size_t width);
std::string cut_start(std::string_view text, std::size_t width);
std::string cut_middle(std::string_view text, std::size_t width);

// Whole lines, broken between words where that can be done. Those after the first are indented.
std::string wrapped(std::string_view text, std::size_t width, std::size_t indent = 2);

std::string without_tabs(std::string_view line, std::size_t tab_width);

// In eighths of a column; `part` is from 0 to 1.
std::string bar_of(double part, std::size_t width);

enum class Ink { kPlain, kFaint, kBold, kWarm, kHot, kCool };
std::string inked(std::string_view text, Ink ink);

}  // namespace opsample
