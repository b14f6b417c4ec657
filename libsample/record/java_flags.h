#pragma once

#include "libsample/base/identity.h"
#include "libsample/elf/elf_file.h"
#include "libsample/record/real_command.h"

namespace opsample {

// The agent, and for stacks frame pointers, unless the user has chosen otherwise.
RuntimeFlags java_flags(const RealCommand& command, const ElfFile& launcher, bool records_stacks,
                        std::optional<Identity> user);

}  // namespace opsample
