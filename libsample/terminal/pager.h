#pragma once

#include <string_view>

namespace opsample {

// Whether somebody is there to press a key: stdout is a terminal, and this process leads its
// foreground process group. A command in a script, in `make` or in the background doesn't.
bool leads_the_terminal();

// Shows the text in $PAGER, or else in less, and waits for that to end. False if there is none.
bool show_in_pager(std::string_view text);

}  // namespace opsample
