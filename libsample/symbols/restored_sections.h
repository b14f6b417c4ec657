#pragma once

#include <optional>

#include "libsample/elf/elf_file.h"

namespace opsample {

// For a file without section headers: a copy that has them, for its code and its dynamic symbols.
// objdump needs them too, so the copy is a file. Nothing if it can't be made.
std::optional<ElfFile> with_restored_sections(const ElfFile& elf);

}  // namespace opsample
