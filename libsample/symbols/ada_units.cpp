#include "libsample/symbols/ada_units.h"

#include "libsample/symbols/elf_symbols.h"

namespace opsample {
namespace {

// A unit has a counter of its elaboration, and the binder adds a version of its body and its spec.
std::set<std::string_view> read_ada_units(const std::vector<const ElfFile*>& files) {
  std::set<std::string_view> units;
  bool uses_gnat = false;
  for (const ElfFile* elf : files) {
    for_each_symbol_name(*elf, [&](std::string_view name, bool is_data) {
      uses_gnat |= name.starts_with("__gnat_");
      if (!is_data) return;
      if (name.ends_with("_E")) units.insert(name.substr(0, name.size() - 2));
      if (name.ends_with('B') || name.ends_with('S')) units.insert(name.substr(0, name.size() - 1));
    });
  }
  if (!uses_gnat) units.clear();
  return units;
}

}  // namespace

bool AdaUnits::has(std::string_view symbol) {
  constexpr std::string_view kLibraryLevel = "_ada_";
  const bool is_a_unit = symbol.starts_with(kLibraryLevel);
  if (is_a_unit) symbol.remove_prefix(kLibraryLevel.size());
  std::size_t end = symbol.find("__");
  if (symbol.starts_with('_') || (!is_a_unit && end == std::string_view::npos)) return false;
  if (!units_) units_ = read_ada_units(files_);
  for (; end != std::string_view::npos; end = symbol.find("__", end + 2)) {
    if (units_->contains(symbol.substr(0, end))) return true;
  }
  return is_a_unit && units_->contains(symbol);
}

}  // namespace opsample
