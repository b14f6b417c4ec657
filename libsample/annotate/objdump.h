#pragma once

#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

struct Objdump {
  std::string program = "objdump";
  std::vector<std::string> parameters{};
};

struct Instruction {
  ElfAddress address;
  std::string text;
};

// The instructions that start in each of the sorted ranges, from the very file that is open.
// Throws if objdump fails.
std::vector<std::vector<Instruction>> disassemble(const Objdump& objdump, const Fd& file,
                                                  const std::vector<Range<ElfAddress>>& ranges);

}  // namespace opsample
