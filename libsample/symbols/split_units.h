#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "libsample/symbols/dwarf_package.h"
#include "libsample/symbols/image_locator.h"
#include "libsample/symbols/split_ranges.h"

namespace opsample {

// The part of a unit that -gsplit-dwarf leaves out of the program.
struct SplitUnit {
  DebugSections sections;
  DwarfOwner dwarf;
  Dwarf_Die tree;
  SplitRanges ranges;
  std::string path{};
};

// Finds an image's split units by their ids, in .dwp packages and .dwo files. Threads may share it.
class SplitUnits {
 public:
  // Both must outlive this object, and this the units.
  SplitUnits(const LocatedImage& image, const DebugSections& program);

  // Throws if there is none, with the reason and its cure.
  SplitUnit open(Dwarf_Die skeleton);

 private:
  void open_packages();
  std::optional<SplitUnit> unit_in(DebugSections sections, Dwarf_Die skeleton,
                                   SplitUnitId id) const;

  const LocatedImage& image_;
  SplitRanges::Sections program_;
  std::once_flag packages_opened_;
  std::list<std::pair<std::string, DwarfPackage>> packages_;  // with their paths
  std::string package_damage_;
};

}  // namespace opsample
