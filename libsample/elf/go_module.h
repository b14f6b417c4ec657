#pragma once

#include <optional>

#include "libsample/elf/elf_file.h"

namespace opsample {

// Where a Go program keeps its table of functions. This comes from the record that Go's runtime
// itself uses: linkers merge the table's section into others, and its header may lack `text_base`.
struct GoModule {
  enum class Format { kGo118, kGo120 };

  Format format{};
  std::uint8_t instruction_unit = 1;  // in bytes
  Range<ElfAddress> names, unit_files, file_names, value_runs, functions;
  std::uint64_t function_count = 0;
  Range<ElfAddress> text;
  ElfAddress text_base{};      // what the functions' entries count from
  ElfAddress function_data{};  // what the offsets of inline trees count from
};

// Nothing unless Go 1.18 or later built the file. The ranges are in order, and otherwise unchecked.
std::optional<GoModule> find_go_module(const ElfFile& elf);

}  // namespace opsample
