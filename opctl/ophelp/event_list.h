#pragma once

#include <string>

namespace opsample {

// The events that can be opened here, by kind. A word keeps those that have it in their name,
// description or unit masks.
struct EventListing {
  std::string word;
  bool unchecked = false;       // also the vendor's events that can't be opened
  bool oprofile_names = false;  // without a word: the generic ones again, in OProfile's layout
};
std::string events_text(const EventListing& listing);

}  // namespace opsample
