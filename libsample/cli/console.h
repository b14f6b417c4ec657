#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opsample {

// Results go to stdout. Everything else goes to stderr, behind the program's name, with control
// characters made harmless.
void print(std::string_view results);
void notice(std::string_view text);
void notices(const std::vector<std::string>& texts);

// Whether stdout is a terminal that may be sent colours.
bool wants_colour();

// The terminal's width; 100 if stdout is none.
std::size_t output_width();

bool can_show_progress();
// Shows `text` on a terminal's last line, in place of the one before; an empty one clears it.
void show_progress(std::string_view text);

}  // namespace opsample
