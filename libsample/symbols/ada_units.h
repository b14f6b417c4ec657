#pragma once

#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "libsample/elf/elf_file.h"

namespace opsample {

// Tells GNAT's names from C's, which may look the same: "shapes__grow" is Ada only in a file that
// has the data of an Ada unit called "shapes".
class AdaUnits {
 public:
  // The file must outlive this object.
  void add_file(const ElfFile& elf) { files_.push_back(&elf); }
  bool has(std::string_view symbol);

 private:
  std::vector<const ElfFile*> files_;
  std::optional<std::set<std::string_view>> units_;  // read when first needed
};

}  // namespace opsample
