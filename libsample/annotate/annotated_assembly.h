#pragma once

#include <string>
#include <vector>

#include "libsample/annotate/objdump.h"
#include "libsample/profile/profile.h"
#include "libsample/symbols/demangle.h"

namespace opsample {

struct AnnotatedInstruction {
  ElfAddress address;
  std::string text;
  Costs costs;
  InlineChain source{};
};

// One contiguous piece of a function. Its cold part, if sampled, is another.
struct AnnotatedPiece {
  const Function* function;
  Costs total;
  std::vector<AnnotatedInstruction> instructions{};  // none if its file can't be had
  std::string problem{};
};

struct AssemblyRequest {
  Objdump objdump{};
  double threshold = 0;
  bool with_source = false;
  Demangling demangling = Demangling::kNormal;
};

// The sampled functions of a named profile, the costliest first.
std::vector<AnnotatedPiece> annotate_assembly(const Profile& profile,
                                              const AssemblyRequest& request);

}  // namespace opsample
