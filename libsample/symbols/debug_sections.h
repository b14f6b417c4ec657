#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/mapping.h"
#include "libsample/elf/elf_file.h"

namespace opsample {

// A file's DWARF, made ready for libdw. Left alone, libdw reads every debug section, inflates them
// one after the other with zlib, and skips those that zstd packed. This loads only what lines and
// inlines need, in parallel, and hides the others.
class DebugSections {
 public:
  // Throws if a section is damaged.
  explicit DebugSections(const ElfFile& file);

  const ElfFile& elf() const { return elf_; }
  // Call after libdw has opened the file, which unpacks the old `.zdebug` form.
  std::string_view bytes(std::string_view name) const;

 private:
  ElfFile elf_;
  std::vector<MemoryMapping> contents_;
};

}  // namespace opsample
