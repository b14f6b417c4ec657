#include "libsample/elf/go_table.h"

#include <algorithm>

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

// Each is far above what real programs have, and bounds what a forged one costs.
constexpr std::uint64_t kLargestGoTable = 256 << 20;
constexpr std::uint64_t kLargestInlineTree = 1 << 20;
constexpr std::size_t kLongestGoName = 1 << 16;
constexpr std::uint32_t kMostFrameSizeRuns = 1 << 14;
constexpr std::uint32_t kMostLineRuns = 1 << 20;
constexpr std::size_t kDeepestGoInlining = 100;

// Offsets in a function's record, `runtime._func`. Two lists of offsets follow it: of more runs,
// and of more data.
enum FunctionField : std::uint8_t {
  kNameField = 4,
  kFrameSizesField = 16,
  kFilesField = 20,
  kLinesField = 24,
  kRunListSizeField = 28,
  kUnitField = 32,
  kFirstLineField = 36,  // since Go 1.20
};
constexpr std::uint64_t kFlagsFromEnd = 3;
constexpr std::uint64_t kDataListSizeFromEnd = 1;
constexpr std::uint64_t kInlineRunsInList = 2;
constexpr std::uint64_t kInlineTreeInList = 3;
constexpr unsigned kTopFrameFlag = 1;
constexpr unsigned kWritesStackPointerFlag = 2;

constexpr std::uint64_t kEntrySize = 8;  // a function's address, and the offset of its record
constexpr std::uint32_t kAbsent = 0xffffffff;

// Empty unless a string begins there.
std::string_view go_string_at(std::string_view strings, std::uint32_t offset) {
  if (offset >= strings.size() || (offset > 0 && strings[offset - 1] != '\0')) return {};
  return ByteReader(strings.substr(offset, kLongestGoName)).c_string();
}

std::optional<std::uint32_t> take_varint(std::string_view& bytes) {
  std::uint32_t value = 0;
  for (unsigned shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

}  // namespace

std::optional<GoTable> GoTable::load(const ElfFile& elf, Detail detail) {
  const auto module = find_go_module(elf);
  if (!module || module->functions.end - module->names.start > kLargestGoTable ||
      module->function_count >= module->functions.size() / kEntrySize) {
    return std::nullopt;
  }
  GoTable table(*module, elf.byte_order());
  const auto read = [&](Range<ElfAddress> range, std::string& part) {
    part = elf.read_loaded(range.start, range.size());
    return part.size() == range.size();
  };
  if (!read(module->functions, table.functions_) || !read(module->names, table.names_) ||
      !read(module->value_runs, table.value_runs_)) {
    return std::nullopt;
  }
  // They differ if a linker has spread the code out, and then no entry can be trusted.
  const Range<ElfAddress> described{table.entry(0), table.entry(module->function_count)};
  if (described != module->text || described.start >= described.end) return std::nullopt;
  if (detail == Detail::kSources) {
    read(module->unit_files, table.unit_files_);
    read(module->file_names, table.file_names_);
    table.load_inline_trees(elf);
  }
  return table;
}

// Nothing says where they end.
void GoTable::load_inline_trees(const ElfFile& elf) {
  std::uint64_t last = 0;
  for (std::uint64_t index = 0; index < module_.function_count; ++index)
    last = std::max<std::uint64_t>(last, inline_tree_of(record_of(index)).value_or(0));
  inline_trees_ =
      elf.read_loaded(module_.function_data, std::min(last + kLargestInlineTree, kLargestGoTable));
}

std::optional<GoTable::Function> GoTable::function_at(ElfAddress address) const {
  if (!module_.text.contains(address)) return std::nullopt;
  // By hand, since a forged table is not sorted. The address stays between the two entries.
  std::uint64_t low = 0;
  for (std::uint64_t high = module_.function_count; high - low > 1;) {
    const std::uint64_t middle = low + (high - low) / 2;
    (entry(middle) <= address ? low : high) = middle;
  }
  const std::uint32_t record = record_of(low);
  if (record + record_size() > functions_.size()) return std::nullopt;
  const unsigned flags = byte_from_end(record, kFlagsFromEnd);
  return Function{{entry(low), entry(low + 1)},
                  go_string_at(names_, field(record, kNameField)),
                  (flags & kTopFrameFlag) != 0,
                  (flags & kWritesStackPointerFlag) != 0,
                  record};
}

std::optional<GoTable::FrameSize> GoTable::frame_size_at(const Function& function,
                                                         ElfAddress address) const {
  const auto run = last_run_up_to(field(function.record, kFrameSizesField), function.range.start,
                                  address, kMostFrameSizeRuns);
  if (!run || !run->range.contains(address) || !function.range.contains(address) || run->value < 0)
    return std::nullopt;
  return FrameSize{{run->range.start, std::min(run->range.end, function.range.end)}, run->value};
}

ElfAddress GoTable::end_of_code(const Function& function) const {
  const auto run = last_run_up_to(field(function.record, kFrameSizesField), function.range.start,
                                  function.range.end, kMostFrameSizeRuns);
  return run ? std::min(run->range.end, function.range.end) : function.range.end;
}

std::vector<GoTable::SourcePlace> GoTable::source_at(const Function& function,
                                                     ElfAddress address) const {
  std::vector<SourcePlace> places;
  if (file_names_.empty()) return places;
  while (places.size() < kDeepestGoInlining) {
    const auto call = inlined_call_at(function, address);
    if (!call) break;
    SourcePlace& place = places.emplace_back(line_at(function, address));
    place.function = call->name;
    place.first_line = call->first_line;
    address = call->call_site;
  }
  SourcePlace& place = places.emplace_back(line_at(function, address));
  place.function = function.name;
  if (module_.format != GoModule::Format::kGo118)
    place.first_line = field(function.record, kFirstLineField);
  return places;
}

std::size_t GoTable::bytes() const {
  return sizeof(*this) + names_.size() + value_runs_.size() + functions_.size() +
         unit_files_.size() + file_names_.size() + inline_trees_.size();
}

// kAbsent lies outside every part, so a bad offset leads nowhere.
std::uint32_t GoTable::number_at(std::string_view part, std::uint64_t offset) const {
  if (offset > part.size() || part.size() - offset < 4) return kAbsent;
  return static_cast<std::uint32_t>(ByteReader(part.substr(offset), order_).number(4));
}

std::uint32_t GoTable::field(std::uint32_t record, std::uint64_t offset) const {
  return number_at(functions_, record + offset);
}

std::uint64_t GoTable::record_size() const {
  return module_.format == GoModule::Format::kGo118 ? 40 : 44;
}

std::uint8_t GoTable::byte_from_end(std::uint32_t record, std::uint64_t distance) const {
  const std::uint64_t offset = record + record_size() - distance;
  return offset < functions_.size() ? static_cast<std::uint8_t>(functions_[offset]) : 0;
}

ElfAddress GoTable::entry(std::uint64_t index) const {
  return module_.text_base + number_at(functions_, index * kEntrySize);
}

std::uint32_t GoTable::record_of(std::uint64_t index) const {
  return number_at(functions_, index * kEntrySize + 4);
}

// A run is two numbers: how its value differs from the last, with the sign in the lowest bit, and
// its length. No difference ends the list, except at first.
std::optional<GoTable::Run> GoTable::last_run_up_to(std::uint32_t runs, ElfAddress entry,
                                                    ElfAddress address,
                                                    std::uint32_t most_runs) const {
  if (runs == 0 || runs >= value_runs_.size()) return std::nullopt;
  std::string_view rest = std::string_view(value_runs_).substr(runs);
  Run run{{entry, entry}, -1};
  for (std::uint32_t count = 0; count < most_runs; ++count) {
    const auto change = take_varint(rest);
    if (change == 0U && count > 0) return run;
    const auto length = take_varint(rest);
    if (!change || !length) break;
    const std::uint32_t difference = (*change & 1) != 0 ? ~(*change >> 1) : *change >> 1;
    run = {{run.range.end, run.range.end + std::uint64_t{*length} * module_.instruction_unit},
           static_cast<std::int32_t>(static_cast<std::uint32_t>(run.value) + difference)};
    if (address < run.range.end) return run;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> GoTable::index_at(std::uint32_t runs, const Function& function,
                                               ElfAddress address) const {
  const auto run = last_run_up_to(runs, function.range.start, address, kMostLineRuns);
  if (!run || !run->range.contains(address) || run->value < 0) return std::nullopt;
  return static_cast<std::uint32_t>(run->value);
}

std::optional<std::uint32_t> GoTable::inline_tree_of(std::uint32_t record) const {
  const std::uint64_t run_lists = field(record, kRunListSizeField);
  if (run_lists <= kInlineRunsInList ||
      byte_from_end(record, kDataListSizeFromEnd) <= kInlineTreeInList) {
    return std::nullopt;
  }
  const std::uint32_t tree = field(record, record_size() + (run_lists + kInlineTreeInList) * 4);
  return tree == kAbsent ? std::nullopt : std::optional(tree);
}

std::optional<GoTable::InlinedCall> GoTable::inlined_call_at(const Function& function,
                                                             ElfAddress address) const {
  const auto tree = inline_tree_of(function.record);
  const auto index =
      index_at(field(function.record, record_size() + kInlineRunsInList * 4), function, address);
  if (!tree || !index) return std::nullopt;
  // `runtime.inlinedCall` has the name and the call site at 12 of 20 bytes, or at 4 of 16.
  const bool is_118 = module_.format == GoModule::Format::kGo118;
  const std::uint64_t name = *tree + std::uint64_t{*index} * (is_118 ? 20 : 16) + (is_118 ? 12 : 4);
  const InlinedCall call{go_string_at(names_, number_at(inline_trees_, name)),
                         function.range.start + number_at(inline_trees_, name + 4),
                         is_118 ? 0 : number_at(inline_trees_, name + 8)};
  if (call.name.empty() || !function.range.contains(call.call_site)) return std::nullopt;
  return call;
}

GoTable::SourcePlace GoTable::line_at(const Function& function, ElfAddress address) const {
  SourcePlace place;
  const auto file = index_at(field(function.record, kFilesField), function, address);
  if (!file) return place;
  const std::uint64_t index = std::uint64_t{field(function.record, kUnitField)} + *file;
  place.file = go_string_at(file_names_, number_at(unit_files_, index * 4));
  place.line = index_at(field(function.record, kLinesField), function, address).value_or(0);
  return place;
}

}  // namespace opsample
