#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "libsample/elf/elf_file.h"

namespace opsample {

// A function's symbol. Its name lives as long as the file that it was read from.
struct ElfSymbol {
  Range<ElfAddress> range;
  std::string_view name;
  std::uint32_t unit = 0;  // of a static function: which source file's it is; otherwise 0
  bool is_local = false;
  bool is_resolver = false;
  std::string_view unit_name{};
};

// The code symbols in the file's table of this type: SHT_SYMTAB or SHT_DYNSYM.
std::vector<ElfSymbol> read_code_symbols(const ElfFile& elf, std::uint32_t table_type);

std::optional<ElfAddress> find_symbol(const ElfFile& elf, std::string_view name);

// Of both tables. `visit` is also told whether the symbol is of data.
void for_each_symbol_name(const ElfFile& elf,
                          const std::function<void(std::string_view, bool)>& visit);

// The symbols that a stripped file keeps, xz-compressed, in `.gnu_debugdata`.
std::optional<ElfFile> open_mini_debug_info(const ElfFile& elf);

}  // namespace opsample
