#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <map>
#include <span>

#include "libsample/symbols/line_table.h"
#include "libsample/symbols/split_ranges.h"

namespace opsample {

// Calls `visit` with each range of code that a DIE covers. False if they are malformed.
template <class Visit>
bool for_each_range(Dwarf_Die& die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  std::ptrdiff_t next = 0;
  while ((next = ::dwarf_ranges(&die, next, &base, &start, &end)) > 0) {
    if (start < end) visit(Range<ElfAddress>{ElfAddress{start}, ElfAddress{end}});
  }
  return next == 0;
}

// Finds lines and inline chains for sorted addresses in one compilation unit, in one walk.
class UnitReader {
 public:
  struct Context {
    LineSections sections;
    LineSections shared_sections;  // of dwz's supplement
    // Functions that the linker dropped keep ranges near address 0, over live code.
    std::function<bool(ElfAddress)> is_code;
    StringPool& strings;
  };

  // With split DWARF, `unit` is the skeleton.
  UnitReader(const Context& context, Dwarf_Die unit, std::span<const ElfAddress> addresses);

  // `tree` is the DIE whose children are the unit's functions; null gives lines alone.
  // The tree of a split unit comes with its ranges.
  std::vector<InlineChain> read(Dwarf_Die* tree, const SplitRanges* split = nullptr);

 private:
  struct Scope {
    std::string_view function{};
    SourceLine declared{};
    SourceLine called_at{};
  };

  void search(Dwarf_Die& parent, bool everywhere, int depth);
  void enter_inlines(Dwarf_Die& parent, int depth);
  // Adds the DIE's scope to each address that it covers and that has `level` scopes so far.
  bool claim(Dwarf_Die& die, std::size_t level);
  Scope scope_of(Dwarf_Die& die);
  SourceLine source_line(Dwarf_Die& die, unsigned file_attribute, unsigned line_attribute);
  LineTable* table_of(Dwarf_Die unit);

  const Context& context_;
  Dwarf_Die unit_;
  const SplitRanges* split_ = nullptr;
  std::span<const ElfAddress> addresses_;
  std::vector<std::vector<Scope>> scopes_;  // of each address, the outermost first
  std::size_t unclaimed_;
  std::size_t level_ = 0;
  std::map<std::pair<bool, std::uint64_t>, LineTable> tables_;  // by whether shared, and offset
};

}  // namespace opsample
