#include "libsample/symbols/dwarf_package.h"

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

constexpr std::uint64_t kGnuIndexVersion = 2;
constexpr std::uint64_t kMostIndexColumns = 16;

// Empty for a section that is not needed.
std::string_view section_of_column(std::uint64_t kind, bool is_gnu) {
  switch (kind) {
    case 1: return ".debug_info.dwo";
    case 3: return ".debug_abbrev.dwo";
    case 6: return ".debug_str_offsets.dwo";
    case 8: return is_gnu ? "" : ".debug_rnglists.dwo";
    default: return "";
  }
}

}  // namespace

DwarfPackage::DwarfPackage(const ElfFile& file) : whole_(file, DebugSections::Kind::kSplit) {
  read_index(whole_.bytes(".debug_cu_index"));
}

// A hash table of ids and their row numbers; the kind of each column; rows of offsets; rows of
// sizes.
void DwarfPackage::read_index(std::string_view index) {
  const std::endian order = whole_.elf().byte_order();
  ByteReader reader(index, order);
  const bool is_gnu = reader.number(4) == kGnuIndexVersion;
  const std::uint64_t columns = reader.number(4);
  const std::uint64_t rows = reader.number(4);
  const std::uint64_t slots = reader.number(4);
  if (columns > kMostIndexColumns) throw Error("its index has {} columns", columns);
  ByteReader ids = reader.part(slots * 8);
  ByteReader row_numbers = reader.part(slots * 4);
  const std::string_view kinds = reader.array(columns, 4);
  const std::string_view offsets = reader.array(rows * columns, 4);
  const std::string_view sizes = reader.array(rows * columns, 4);
  const auto cell = [&](std::string_view table, std::uint64_t number) {
    return ByteReader(table.substr(number * 4), order).number(4);
  };
  const std::string_view strings = whole_.bytes(".debug_str.dwo");
  while (!ids.empty()) {
    const SplitUnitId id{ids.number(8)};
    const std::uint64_t row = row_numbers.number(4);
    if (row == 0) continue;
    if (row > rows) throw Error("its index names a row that it lacks");
    DebugSections::Parts& parts = units_[id];
    parts[".debug_str.dwo"] = strings;
    for (std::uint64_t column = 0; column < columns; ++column) {
      const std::string_view name = section_of_column(cell(kinds, column), is_gnu);
      if (name.empty()) continue;
      ByteReader section(whole_.bytes(name));
      section.skip(cell(offsets, (row - 1) * columns + column));
      parts[name] = section.bytes(cell(sizes, (row - 1) * columns + column));
    }
  }
}

std::optional<DebugSections> DwarfPackage::sections_of(SplitUnitId id) const {
  const auto unit = units_.find(id);
  if (unit == units_.end()) return std::nullopt;
  return DebugSections(whole_.elf(), unit->second);
}

}  // namespace opsample
