#pragma once

#include <optional>
#include <string>

#include "libsample/elf/elf_file.h"

namespace opsample {

// The image's separate debug file, if that has a .debug_frame: the system's, or one that its
// .gnu_debuglink names beside `path`. It waits for file systems, so only an opener may call it.
std::optional<ElfFile> find_file_with_debug_frame(const ElfFile& image, const std::string& path);

}  // namespace opsample
