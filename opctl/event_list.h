#pragma once

#include <string>

namespace opsample {

// The events that can be opened here, by kind. A word keeps those that have it in their name,
// description or unit masks. `unchecked` also lists the vendor's events that can't be opened.
std::string events_text(const std::string& word, bool unchecked = false);

// The generic ones again, under OProfile's names and in its layout.
std::string oprofile_events_text();

// The PMU, permissions, limits, tracefs and kernel symbols, each restriction with its cure.
std::string machine_check_text();

}  // namespace opsample
