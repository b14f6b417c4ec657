#pragma once

#include <elfutils/libdw.h>

#include <vector>

#include "libsample/base/byte_reader.h"
#include "libsample/base/types.h"

namespace opsample {

// The code that the DIEs of a split unit cover. Their addresses are kept in the program, and libdw
// follows them there only from a file that it has found by itself.
class SplitRanges {
 public:
  struct Sections {
    std::string_view addresses;  // the program's .debug_addr
    std::string_view old_lists;  // the program's .debug_ranges, for DWARF 4
    std::string_view lists{};    // the unit's .debug_rnglists.dwo
    std::string_view entries{};  // the unit's .debug_info.dwo
    std::endian order{};
  };

  SplitRanges(Dwarf_Die skeleton, const Sections& sections);

  // Throws if they are malformed.
  std::vector<Range<ElfAddress>> of(Dwarf_Die& die) const;

 private:
  using Ranges = std::vector<Range<ElfAddress>>;

  ByteReader reader_at(std::string_view section, std::uint64_t offset) const;
  std::uint64_t number_in(Dwarf_Attribute& attribute) const;
  ElfAddress address_in(Dwarf_Attribute& attribute) const;
  ElfAddress indexed_address(std::uint64_t index) const;
  std::uint64_t offset_of_list(std::uint64_t index) const;
  Ranges read_list(std::uint64_t offset) const;
  Ranges read_old_list(std::uint64_t offset) const;

  Sections sections_;
  Dwarf_Half version_ = 0;
  std::uint8_t address_size_ = 0;
  std::uint8_t offset_size_ = 0;
  ElfAddress base_{};
  std::uint64_t addresses_start_ = 0;
  std::uint64_t old_lists_start_ = 0;
};

}  // namespace opsample
