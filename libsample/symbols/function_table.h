#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/elf/go_table.h"
#include "libsample/symbols/elf_symbols.h"
#include "libsample/symbols/plt.h"

namespace opsample {

struct FunctionMatch {
  std::string name;    // mangled, without the compiler's suffixes; empty if the function has none
  ElfAddress entry{};  // the same for all of a function's parts, and for no other function
  Range<ElfAddress> part;  // the one that holds the address
  bool is_plt_stub = false;
  std::string_view unit{};  // of a static function: the source file that it was compiled in
};

// Finds the function that holds an address, and never settles for a neighbour.
class FunctionTable {
 public:
  // All must outlive the table. `debug` and `go` may be null.
  FunctionTable(const ElfFile& code, const ElfFile* debug, const GoTable* go);

  std::optional<FunctionMatch> find(ElfAddress address);
  // Whether local functions have names too, and not only the exported ones.
  bool is_complete() const { return is_complete_; }

 private:
  const ElfSymbol* find_symbol(ElfAddress address) const;
  const ElfSymbol& best_alias(const ElfSymbol& symbol) const;
  const ElfSymbol& owner_of(const ElfSymbol& part);
  std::optional<FunctionMatch> find_in_go(ElfAddress address) const;
  const ElfSymbol* label_at(ElfAddress address) const;
  std::optional<FunctionMatch> find_stub(ElfAddress address, const Section& plt);
  std::optional<FunctionMatch> find_without_size(ElfAddress address, const Section& section);
  std::string name_by_jump(ElfAddress target) const;
  const std::vector<Range<ElfAddress>>& frames();

  const ElfFile& code_;
  const GoTable* go_;
  std::optional<ElfFile> mini_debug_info_;
  std::vector<Section> code_sections_;
  bool is_complete_ = false;
  std::vector<ElfSymbol> symbols_;  // by start
  std::vector<ElfAddress> reach_;   // the highest end among the symbols up to each

  // Made when first needed.
  std::optional<std::vector<Range<ElfAddress>>> frames_;
  std::optional<std::vector<PltStub>> stubs_;
  std::vector<std::pair<std::size_t, const ElfSymbol*>> by_name_hash_;  // sorted
};

// "foo" for "foo.isra.0.cold" and for "foo@@VERSION".
std::string_view plain_name(std::string_view symbol);

}  // namespace opsample
