#pragma once

// The user's own code, as against the system's and that of packages.

#include <string>
#include <string_view>

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include "libsample/profile/profile.h"

namespace opsample {

// Whether the system or a package manager put this program, library or source file there.
bool is_installed_path(std::string_view path);

// The own functions among those in a profile's stacks, which must have been named with lines.
class OwnCode {
 public:
  // With a pattern, as for --focus, what matches it is the user's own, and nothing else.
  OwnCode(const Profile& profile, const std::string& pattern);

  bool has(const Function& function) const { return functions_.contains(&function); }
  // A line of theirs; a compiler may give an instruction a header's line and not say whose it is.
  bool has(SourceLine line) const { return has_pattern_ || !is_installed_path(line.file); }

  // Where the entry's cost went from its innermost own frame: "self", "kernel", the cause of a
  // wait, or the function by which the sampled library was entered.
  // The text lasts as long as this object and the profile.
  std::string_view destination_of(const Entry& entry) const;

 private:
  bool has_pattern_;
  absl::flat_hash_set<const Function*> functions_;
  mutable absl::node_hash_map<const Function*, std::string> brief_names_;
};

// Leaves only the own frames in each stack, and gives each entry its destination. An entry that
// has none goes to a stand-in, so the totals stay.
void charge_own_code(Profile& profile, const OwnCode& own);

}  // namespace opsample
