#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "libsample/base/byte_reader.h"
#include "libsample/base/types.h"
#include "libsample/symbols/source_location.h"

namespace opsample {

struct LineSections {
  std::string_view lines;
  std::string_view line_strings;
  std::string_view strings;
  std::endian byte_order = std::endian::native;
};

// One unit's line program, DWARF 2 to 5. libdw sorts all of a unit's rows into one table, where
// those of functions that the linker dropped mingle with live ones; this keeps sequences apart.
// It throws if the program is malformed.
class LineTable {
 public:
  LineTable(const LineSections& sections, std::uint64_t offset, std::string_view build_folder,
            StringPool& strings);

  // The full path; empty for an index that the table lacks.
  std::string_view file(std::uint64_t index);

  // The line of each of the sorted addresses. A sequence counts only if `is_code` says so of its
  // first address.
  std::vector<SourceLine> find(std::span<const ElfAddress> addresses,
                               const std::function<bool(ElfAddress)>& is_code);

 private:
  struct Entry {
    std::string_view name{};
    std::uint64_t folder = 0;
    std::string_view path{};
  };
  struct Row {
    ElfAddress address{};
    std::uint64_t file = 1;
    std::uint64_t line = 1;
  };
  enum class Step { kNothing, kRow, kEndOfSequence };

  void read_old_names(ByteReader& header);
  std::vector<Entry> read_entries(ByteReader& header, const LineSections& sections) const;
  Step step(ByteReader& program, Row& row) const;

  StringPool& strings_;
  std::string_view build_folder_;
  std::size_t offset_size_ = 4;
  std::uint64_t instruction_size_ = 1;
  std::int8_t line_base_ = 0;
  std::uint8_t line_range_ = 1;
  std::uint8_t first_special_ = 1;
  std::string_view operand_counts_;
  std::vector<Entry> folders_;
  std::vector<Entry> files_;
  ByteReader program_{""};
};

}  // namespace opsample
