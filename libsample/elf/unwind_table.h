#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include <absl/container/flat_hash_map.h>

#include "libsample/elf/elf_file.h"
#include "libsample/elf/go_table.h"
#include "libsample/elf/known_code.h"
#include "libsample/elf/unwind_rule.h"

namespace opsample {

// An image's call frame information. Each address is decoded once, and equal rules are kept once.
class UnwindTable {
 public:
  using FindDebugFile = std::function<std::optional<ElfFile>(const ElfFile& image)>;

  // Reads what it needs and closes the file. Null for a file of an architecture that isn't known.
  static std::unique_ptr<UnwindTable> load(Fd file, const FindDebugFile& find_debug_file = {});

  const Architecture& architecture() const { return architecture_; }

  // They are decoded again when they are needed.
  void forget_rules();
  // Roughly the memory that it holds.
  std::size_t bytes() const;

  // Null if the image has no rule there.
  const UnwindRule* find(FileOffset offset) {
    const auto known = by_offset_.find(offset);
    return known != by_offset_.end() ? known->second : remember(offset);
  }

  // The rules of all the code in a range, in order. It leaves out what has none, and may miss a
  // rule of less than 16 bytes that has such code on both sides.
  void for_each_rule(Range<FileOffset> range,
                     const std::function<void(Range<FileOffset>, const UnwindRule&)>& visit) const;

 private:
  UnwindTable(ElfFile elf, const Architecture& architecture, const FindDebugFile& find_debug_file);
  const UnwindRule* remember(FileOffset offset);
  std::optional<RuleRun> rule_at(ElfAddress address) const;
  std::optional<RuleRun> rule_by_cfi(ElfAddress address) const;
  void open_debug_frame(const ElfFile& elf);

  ElfFile elf_;
  std::optional<ElfFile> debug_file_;
  const Architecture& architecture_;
  std::size_t section_bytes_ = 0;
  std::vector<Segment> segments_;
  std::optional<GoTable> go_;
  std::vector<KnownCode> known_code_;
  std::unique_ptr<Dwarf, decltype(&::dwarf_end)> debug_frame_{nullptr, &::dwarf_end};
  std::unique_ptr<Dwarf_CFI, decltype(&::dwarf_cfi_end)> eh_frame_{nullptr, &::dwarf_cfi_end};
  std::set<UnwindRule> rules_;
  absl::flat_hash_map<FileOffset, const UnwindRule*> by_offset_;
};

}  // namespace opsample
