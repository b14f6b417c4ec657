#pragma once

#include "libsample/elf/go_table.h"
#include "libsample/symbols/source_location.h"

namespace opsample {

// What Go's own table says of an address; empty outside Go code. The strings are the table's.
InlineChain go_inline_chain(const GoTable& table, ElfAddress address);

}  // namespace opsample
