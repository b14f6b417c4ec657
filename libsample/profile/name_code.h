#pragma once

#include <array>

#include "libsample/cli/progress.h"
#include "libsample/profile/profile.h"
#include "libsample/profile/selection.h"
#include "libsample/symbols/demangle.h"
#include "libsample/symbols/image_locator.h"

namespace opsample {

inline constexpr std::string_view kNotInAPerfMap =
    "generated code that no /tmp/perf-PID.map names; run node with --perf-basic-prof, or java with "
    "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";

// How far a report names its code.
enum class Names { kNone, kFunctions, kLines };

// Files that stay open from one profile to the next.
using KeptSymbols = std::map<std::array<std::string, 4>, std::shared_ptr<ImageSymbols>>;

struct Naming {
  bool lines = false;   // this is what reads DWARF
  bool inlined = true;  // with lines, inlined functions are frames
  Demangling demangling = Demangling::kNormal;
  SearchPaths paths{};
  KeptSymbols* kept = nullptr;
  Progress* progress = nullptr;
  bool skips_system_code = false;  // which then gets no names, and costs no time
  bool only_own_lines = false;     // installed code gets only functions
};

// Gives each site that the entries use its function, or one that says why it has no name.
void name_code(Profile& profile, const Naming& naming);

// Keeps the entries in the selected functions. Throws if none is left.
void select_symbols(Profile& profile, const Selection& selection);

}  // namespace opsample
