#include "libsample/symbols/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

namespace opsample {
namespace {

namespace fs = std::filesystem;

std::string_view string_at(std::string_view section, std::uint64_t offset) {
  ByteReader reader(section);
  reader.skip(offset);
  return reader.c_string();
}

// Dropping "x/.." from a path is wrong where x is a link, as /bin is in clang's include paths.
std::string tidy_path(const fs::path& path) {
  const fs::path plain = path.lexically_normal();
  std::error_code failure;
  if (path.is_relative() || plain == path || fs::exists(plain, failure)) return plain;
  const fs::path resolved = fs::canonical(path, failure);
  return failure ? plain : resolved;
}

}  // namespace

LineTable::LineTable(const LineSections& sections, std::uint64_t offset,
                     std::string_view build_folder, StringPool& strings)
    : strings_(strings), build_folder_(build_folder) {
  ByteReader section(sections.lines, sections.byte_order);
  section.skip(offset);
  std::uint64_t length = section.number(4);
  if (length == 0xffffffff) length = section.number(offset_size_ = 8);
  program_ = section.part(length);
  const std::uint64_t version = program_.number(2);
  if (version < 2 || version > 5) throw Error("a line table has version {}", version);
  if (version == 5) program_.skip(2);  // the sizes of addresses and of segment selectors

  ByteReader header = program_.part(program_.number(offset_size_));
  instruction_size_ = header.number(1);
  header.skip(version >= 4 ? 2 : 1);  // operations per instruction, and the default of is_stmt
  line_base_ = header.read<std::int8_t>();
  line_range_ = header.read<std::uint8_t>();
  first_special_ = header.read<std::uint8_t>();
  if (line_range_ == 0 || first_special_ == 0) throw Error("a line table's header is malformed");
  operand_counts_ = header.bytes(first_special_ - 1U);
  if (version < 5) {
    read_old_names(header);
  } else {
    folders_ = read_entries(header, sections);
    files_ = read_entries(header, sections);
  }
}

// Before DWARF 5, both lists count from 1.
void LineTable::read_old_names(ByteReader& header) {
  folders_ = {{build_folder_}};
  for (auto name = header.c_string(); !name.empty(); name = header.c_string()) {
    folders_.push_back({name});
  }
  files_ = {{}};
  for (auto name = header.c_string(); !name.empty(); name = header.c_string()) {
    files_.push_back({name, header.uleb128()});
    header.uleb128();  // the file's time
    header.uleb128();  // and its size
  }
}

std::vector<LineTable::Entry> LineTable::read_entries(ByteReader& header,
                                                      const LineSections& sections) const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> fields(header.number(1));
  for (auto& [content, form] : fields) {
    content = header.uleb128();
    form = header.uleb128();
  }
  const std::uint64_t count = header.uleb128();
  if (count > header.rest().size()) throw Error("a line table lists too many files");
  std::vector<Entry> entries(count);
  for (Entry& entry : entries) {
    for (const auto& [content, form] : fields) {
      std::string_view text;
      std::uint64_t number = 0;
      switch (form) {
        case DW_FORM_string: text = header.c_string(); break;
        case DW_FORM_line_strp:
          text = string_at(sections.line_strings, header.number(offset_size_));
          break;
        case DW_FORM_strp: text = string_at(sections.strings, header.number(offset_size_)); break;
        case DW_FORM_udata: number = header.uleb128(); break;
        case DW_FORM_data1: number = header.number(1); break;
        case DW_FORM_data2: number = header.number(2); break;
        case DW_FORM_data4: number = header.number(4); break;
        case DW_FORM_data8: number = header.number(8); break;
        case DW_FORM_data16: header.skip(16); break;
        case DW_FORM_block: header.skip(header.uleb128()); break;
        default: throw Error("a line table uses the form {:#x}", form);
      }
      if (content == DW_LNCT_path) entry.name = text;
      if (content == DW_LNCT_directory_index) entry.folder = number;
    }
  }
  return entries;
}

std::string_view LineTable::file(std::uint64_t index) {
  if (index >= files_.size() || files_[index].name.empty()) return {};
  Entry& entry = files_[index];
  if (entry.path.empty() && entry.folder < folders_.size()) {
    // Folder 0 is the one that the compiler ran in; the others may be relative to it.
    fs::path path = folders_.front().name;
    if (entry.folder != 0) path /= folders_[entry.folder].name;
    entry.path = strings_.intern(tidy_path(path / entry.name));
  }
  return entry.path;
}

LineTable::Step LineTable::step(ByteReader& program, Row& row) const {
  const unsigned opcode = program.read<std::uint8_t>();
  const auto advance = [&](std::uint64_t instructions) {
    row.address = row.address + instructions * instruction_size_;
  };
  if (opcode >= first_special_) {
    const unsigned special = opcode - first_special_;
    advance(special / line_range_);
    row.line += static_cast<std::uint64_t>(std::int64_t{line_base_} + special % line_range_);
    return Step::kRow;
  }
  switch (opcode) {
    case 0: {
      ByteReader extended = program.part(program.uleb128());
      const unsigned kind = extended.empty() ? 0 : extended.read<std::uint8_t>();
      if (kind == DW_LNE_set_address)
        row.address = ElfAddress{extended.number(extended.rest().size())};
      return kind == DW_LNE_end_sequence ? Step::kEndOfSequence : Step::kNothing;
    }
    case DW_LNS_copy: return Step::kRow;
    case DW_LNS_advance_pc: advance(program.uleb128()); break;
    case DW_LNS_advance_line: row.line += static_cast<std::uint64_t>(program.sleb128()); break;
    case DW_LNS_set_file: row.file = program.uleb128(); break;
    case DW_LNS_const_add_pc: advance((255U - first_special_) / line_range_); break;
    case DW_LNS_fixed_advance_pc: row.address = row.address + program.number(2); break;
    default:
      for (auto left = static_cast<std::uint8_t>(operand_counts_[opcode - 1]); left > 0; --left) {
        program.uleb128();
      }
  }
  return Step::kNothing;
}

std::vector<SourceLine> LineTable::find(std::span<const ElfAddress> addresses,
                                        const std::function<bool(ElfAddress)>& is_code) {
  std::vector<SourceLine> lines(addresses.size());
  std::size_t unfound = addresses.size();
  Row row;
  Row previous;
  bool in_sequence = false;
  std::size_t next = 0;  // the first address that is not before `previous`
  for (ByteReader program = program_; !program.empty() && unfound > 0;) {
    const Step taken = step(program, row);
    if (taken == Step::kNothing) continue;
    if (!in_sequence) {
      const auto first =
          is_code(row.address) ? std::ranges::lower_bound(addresses, row.address) : addresses.end();
      next = static_cast<std::size_t>(first - addresses.begin());
    }
    for (; next < addresses.size() && addresses[next] < row.address; ++next) {
      if (!lines[next].file.empty()) continue;
      lines[next] = {file(previous.file), static_cast<std::uint32_t>(previous.line)};
      if (!lines[next].file.empty()) --unfound;
    }
    in_sequence = taken == Step::kRow;
    previous = in_sequence ? row : std::exchange(row, {});
  }
  return lines;
}

}  // namespace opsample
