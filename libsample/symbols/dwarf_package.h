#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "libsample/symbols/debug_sections.h"

namespace opsample {

// What ties a skeleton unit to its split unit.
enum class SplitUnitId : std::uint64_t {};

// A .dwp file: the sections of many .dwo files end to end, and an index of each unit's share.
// Threads may share it.
class DwarfPackage {
 public:
  // Throws if the file is damaged.
  explicit DwarfPackage(const ElfFile& file);

  // The sections as the unit's own .dwo file had them. They must not outlive the package.
  std::optional<DebugSections> sections_of(SplitUnitId id) const;

 private:
  void read_index(std::string_view index);

  DebugSections whole_;
  std::map<SplitUnitId, DebugSections::Parts> units_;
};

}  // namespace opsample
