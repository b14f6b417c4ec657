#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "libsample/profile/destinations.h"
#include "libsample/profile/profile.h"

namespace opsample {

struct LineCosts {
  Costs own;      // the line's own instructions
  Costs inlined;  // those of the functions that were inlined at it

  Costs called;               // those of the functions that it calls, if the profile has stacks
  Destinations destinations;  // of `own`

  explicit LineCosts(std::size_t events) : own(events), inlined(events), called(events) {}
  Costs all() const;
};

// One line within one function that was really called. Samples without a line have a row too.
struct LineRow {
  const Function* function;
  SourceLine position;
  LineCosts costs;
};

struct FunctionTotal {
  const Function* function;
  Costs costs;
};

// A source file as one image's debug information knows it.
struct AnnotatedFile {
  std::string_view path;
  const CodeImage* image;
  LineCosts total;  // a sample counts once, however many of the file's lines it is inlined at
  std::map<std::uint32_t, LineCosts> lines{};
  std::multimap<std::uint32_t, FunctionTotal> functions{};  // by the line that declares them
};

struct AnnotatedSource {
  std::vector<LineRow> rows;         // the costliest first
  std::vector<AnnotatedFile> files;  // the user's own before system headers; then by cost
};

// The profile must have been named with lines.
AnnotatedSource annotate_source(const Profile& profile, bool with_calls);

}  // namespace opsample
