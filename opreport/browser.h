#pragma once

#include <string>

namespace opsample {

// Writes a file into a new folder of $TMPDIR, which only the user can enter, and returns its path.
// Under sudo, here and below, the user is the one who ran sudo.
std::string write_temporary_page(std::string_view bytes, const std::string& extension);

// With xdg-open. Where there is no display, or that fails, it prints the file's path.
void open_in_browser(const std::string& path);

}  // namespace opsample
