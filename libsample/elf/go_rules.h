#pragma once

#include <optional>

#include "libsample/elf/go_table.h"
#include "libsample/elf/unwind_rule.h"

namespace opsample {

// The rule for Go code, from the frame sizes that its runtime unwinds by. Go's own CFI is often
// stripped, doesn't describe the frame pointer, and is wrong wherever the runtime switches stacks.
std::optional<RuleRun> go_rule_at(const GoTable& table, const Architecture& architecture,
                                  ElfAddress address);

}  // namespace opsample
