#pragma once

#include <string>
#include <vector>

#include "libsample/render/document.h"

namespace opsample {

// A stack without the frames of the kernel and the standard libraries, the innermost first.
using ProgramPath = std::vector<std::pair<const Function*, SourceLine>>;

// It has at least one frame.
ProgramPath path_of(const Entry& entry);
// Puts each entry where its path begins, so that no notice is about the libraries beneath that.
void move_to_paths(Profile& profile);
// Its first few frames.
std::string path_label(const ProgramPath& path, bool full_paths);
std::vector<Fields> path_fields(const ProgramPath& path);

}  // namespace opsample
