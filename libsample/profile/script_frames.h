#pragma once

#include <set>
#include <string_view>

#include "libsample/profile/call_paths.h"

namespace opsample {

// Leaves in each stack of a named profile what `profile.frames` asks for. The cost of a frame that
// goes is charged to its nearest caller that stays, so the totals don't change.
void keep_shown_frames(Profile& profile);

// Tells whether stacks have a frame in one of some scripts.
class ScriptFinder {
 public:
  enum class Where { kAnywhere, kInnermostScriptFrame };

  // Those of the images that are not scripts are ignored.
  ScriptFinder(const std::set<const CodeImage*>& images, Where where);

  bool finds(const Entry& entry);

 private:
  bool after(bool was_found, const Site& site);

  Where where_;
  std::set<std::string_view> files_;
  absl::flat_hash_map<const Site*, bool> verdicts_;
  CallerNodes<bool> walked_;
};

}  // namespace opsample
