#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/mapping.h"
#include "libsample/elf/elf_file.h"

namespace opsample {

struct EndDwarf {
  void operator()(Dwarf* dwarf) const { ::dwarf_end(dwarf); }
};
using DwarfOwner = std::unique_ptr<Dwarf, EndDwarf>;

// A file's DWARF, made ready for libdw. Left alone, libdw reads every debug section, inflates them
// one after the other with zlib, and skips those that zstd packed. This loads only what lines and
// inlines need, in parallel, and hides the others.
class DebugSections {
 public:
  enum class Kind { kProgram, kSplit };  // the second is of a .dwo or .dwp file
  using Parts = std::map<std::string_view, std::string_view>;  // by the section's name

  // Throws if a section is damaged.
  explicit DebugSections(const ElfFile& file, Kind kind = Kind::kProgram);
  // The file as if it had these sections alone. Their bytes are not copied.
  DebugSections(const ElfFile& file, const Parts& parts);

  // A new handle, which must not outlive this object. Throws if libdw refuses the file.
  DwarfOwner open() const;
  const ElfFile& elf() const { return elf_; }
  // Call after libdw has opened the file, which unpacks the old `.zdebug` form.
  std::string_view bytes(std::string_view name) const;

 private:
  ElfFile elf_;
  std::vector<MemoryMapping> contents_;
};

}  // namespace opsample
