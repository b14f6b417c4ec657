#include "libsample/symbols/elf_symbols.h"

#include <lzma.h>

namespace opsample {

std::vector<ElfSymbol> read_code_symbols(const ElfFile& elf, std::uint32_t table_type) {
  const std::vector<Section> sections = elf.sections();  // section 0 is not among them
  const std::uint64_t thumb_bit = elf.header().e_machine == EM_ARM ? 1 : 0;
  std::vector<ElfSymbol> symbols;
  std::uint32_t units = 1;
  std::uint32_t unit = 1;
  std::string_view unit_name;
  for_each_symbol(elf, table_type, [&](const GElf_Sym& symbol, auto read_name) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
    // After a file symbol with no name come the hidden functions, which the linker made local.
    if (type == STT_FILE) {
      unit_name = read_name();
      unit = unit_name.empty() ? 0 : ++units;
    }
    // Assembly often leaves the type out. A local one with no size either is only a label.
    const bool is_untyped_code = type == STT_NOTYPE && (symbol.st_size > 0 || !is_local);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && !is_untyped_code) return;
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx > sections.size()) return;
    const Section& section = sections[symbol.st_shndx - 1U];
    const ElfAddress start{symbol.st_value & ~thumb_bit};
    if (!section.is_code() || !section.range().contains(start)) return;
    const std::string_view name = read_name();
    // mold's "name$plt" stubs are named from the relocations, as other linkers' are.
    if (name.empty() || section.name.starts_with(".plt")) return;
    symbols.push_back({{start, start + symbol.st_size},
                       name,
                       is_local && GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT ? unit : 0,
                       is_local,
                       type == STT_GNU_IFUNC,
                       is_local ? unit_name : ""});
  });
  return symbols;
}

std::optional<ElfAddress> find_symbol(const ElfFile& elf, std::string_view name) {
  std::optional<ElfAddress> address;
  for_each_symbol(elf, SHT_SYMTAB, [&](const GElf_Sym& symbol, auto read_name) {
    if (!address && read_name() == name) address = ElfAddress{symbol.st_value};
  });
  return address;
}

void for_each_symbol_name(const ElfFile& elf,
                          const std::function<void(std::string_view, bool)>& visit) {
  for (const std::uint32_t table_type : {SHT_SYMTAB, SHT_DYNSYM}) {
    for_each_symbol(elf, table_type, [&](const GElf_Sym& symbol, auto read_name) {
      visit(read_name(), GELF_ST_TYPE(symbol.st_info) == STT_OBJECT);
    });
  }
}

std::optional<ElfFile> open_mini_debug_info(const ElfFile& elf) {
  constexpr std::size_t kLargest = 256 << 20;
  const auto section = elf.section(".gnu_debugdata");
  if (!section) return std::nullopt;
  const std::string_view packed = section->bytes();
  // The stream doesn't state its size up front.
  for (std::size_t room = packed.size() * 16 + 1; room <= kLargest; room *= 4) {
    std::string bytes(room, '\0');
    std::uint64_t memory_limit = kLargest;
    std::size_t read = 0;
    std::size_t written = 0;
    const lzma_ret result = ::lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, reinterpret_cast<const std::uint8_t*>(packed.data()), &read,
        packed.size(), reinterpret_cast<std::uint8_t*>(bytes.data()), &written, bytes.size());
    if (result == LZMA_BUF_ERROR) continue;
    bytes.resize(written);
    return result == LZMA_OK ? ElfFile::from_memory(std::move(bytes)) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace opsample
