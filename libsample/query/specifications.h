#pragma once

#include "libsample/cli/options.h"
#include "libsample/profile/selection.h"
#include "libsample/query/find_sessions.h"

namespace opsample {

// --kernel and --user; neither is both.
void read_privilege_levels(const Arguments& arguments, Selection& selection);

// Reads `words`, which are images, sessions and TAG:VALUE, and the options that are named as tags
// are. It finds no session yet.
void read_specifications(const Arguments& arguments, const std::vector<std::string>& words,
                         Selection& selection, SessionChoice& sessions);

// Whether the word is one like "event:cycles", which selects among a session's samples.
bool is_selecting_tag(const std::string& word);

}  // namespace opsample
