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

// The instructions of machine code that has no file. `machine` is as uname has it.
std::vector<Instruction> disassemble_bytes(const Objdump& objdump, std::string_view bytes,
                                           ElfAddress address, std::string_view machine);

}  // namespace opsample
