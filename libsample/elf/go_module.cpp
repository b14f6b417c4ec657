#include "libsample/elf/go_module.h"

#include <algorithm>

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

constexpr std::uint64_t kLargestSearchedData = 128 << 20;
constexpr int kMostModuleCandidates = 16;

// The words of `runtime.moduledata`. A slice is three: address, length and capacity.
enum ModuleWord : std::uint8_t {
  kHeaderWord = 0,
  kNamesSlice = 1,
  kUnitFilesSlice = 4,
  kFileNamesSlice = 7,
  kValueRunsSlice = 10,
  kFunctionsSlice = 13,
  kEntriesSlice = 16,
  kLowestCodeWord = 20,
  kHighestCodeWord = 21,
  kTextWord = 22,
  kFunctionDataWord118 = 38,
  kFunctionDataWord120 = 40,
  kModuleWords = 41,
};

// Where the record may be. Nowhere, if this is not Go.
std::optional<Range<ElfAddress>> module_area(const ElfFile& elf) {
  const std::vector<Section> sections = elf.sections();
  for (const std::string_view name : {".go.module", ".noptrdata"}) {
    const auto section = std::ranges::find(sections, name, &Section::name);
    if (section == sections.end()) continue;
    if (section->header.sh_type == SHT_NOBITS) return std::nullopt;
    return section->range();
  }
  if (!sections.empty() || !elf.has_note_of("Go")) return std::nullopt;
  std::optional<Range<ElfAddress>> last_writable;
  for (const Segment& segment : elf.segments()) {
    if (segment.writable) last_writable = segment.range();
  }
  return last_writable;
}

// Some linkers leave a pointer zero, and keep its value only in the relocation.
void fill_in_pointers(const ElfFile& elf, ElfAddress start, std::string& data) {
  const auto table = elf.dynamic_value(DT_RELA);
  const auto size = elf.dynamic_value(DT_RELASZ);
  if (!table || !size || !elf.is_64_bit()) return;
  const std::uint64_t relative =
      elf.header().e_machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
  const std::string entries =
      elf.read_loaded(ElfAddress{*table}, std::min(*size, kLargestSearchedData));
  for (ByteReader reader(entries, elf.byte_order()); reader.rest().size() >= sizeof(Elf64_Rela);) {
    const std::uint64_t offset = ElfAddress{reader.number(8)} - start;
    const std::uint64_t kind = reader.number(8);
    const std::string_view value = reader.bytes(8);
    if (kind == relative && offset < data.size() && data.size() - offset >= value.size())
      data.replace(offset, value.size(), value);
  }
}

class ModuleRecord {
 public:
  ModuleRecord(const ElfFile& elf, std::string_view bytes) : elf_(elf), bytes_(bytes) {}

  // The table's header is followed by the names, and then by the other parts.
  bool is_plausible() const {
    constexpr std::uint64_t kLargestHeader = 256;
    const std::uint64_t header_size = word(kNamesSlice) - word(kHeaderWord);
    if (header_size == 0 || header_size > kLargestHeader) return false;
    ElfAddress end{};
    for (std::size_t part = kNamesSlice; part <= kFunctionsSlice; part += 3) {
      const Range<ElfAddress> range = slice(part);
      if (word(part + 1) != word(part + 2) || range.start < end || range.end <= range.start)
        return false;
      end = range.end;
    }
    return true;
  }

  std::optional<GoModule> read() const {
    constexpr std::uint64_t kMagic118 = 0xfffffff0;
    constexpr std::uint64_t kMagic120 = 0xfffffff1;
    const std::string header = elf_.read_loaded(address(kHeaderWord), 8);
    if (header.size() != 8) return std::nullopt;
    ByteReader reader(header, elf_.byte_order());
    const std::uint64_t magic = reader.number(4);
    reader.skip(2);
    const auto instruction_unit = reader.read<std::uint8_t>();
    if ((magic != kMagic118 && magic != kMagic120) || instruction_unit == 0 ||
        reader.number(1) != elf_.word_size() || word(kEntriesSlice + 1) < 2) {
      return std::nullopt;
    }
    const bool is_118 = magic == kMagic118;
    return GoModule{.format = is_118 ? GoModule::Format::kGo118 : GoModule::Format::kGo120,
                    .instruction_unit = instruction_unit,
                    .names = slice(kNamesSlice),
                    // The unit of its length is not the same in every version.
                    .unit_files = {address(kUnitFilesSlice), address(kFileNamesSlice)},
                    .file_names = slice(kFileNamesSlice),
                    .value_runs = slice(kValueRunsSlice),
                    .functions = slice(kFunctionsSlice),
                    .function_count = word(kEntriesSlice + 1) - 1,
                    .text = {address(kLowestCodeWord), address(kHighestCodeWord)},
                    .text_base = address(kTextWord),
                    .function_data = address(is_118 ? kFunctionDataWord118 : kFunctionDataWord120)};
  }

 private:
  std::uint64_t word(std::size_t index) const {
    return ByteReader(bytes_.substr(index * elf_.word_size()), elf_.byte_order())
        .number(elf_.word_size());
  }
  ElfAddress address(std::size_t index) const { return ElfAddress{word(index)}; }
  Range<ElfAddress> slice(std::size_t index) const {
    return {address(index), address(index) + word(index + 1)};
  }

  const ElfFile& elf_;
  std::string_view bytes_;
};

std::optional<GoModule> search_for_module(const ElfFile& elf, std::string_view data) {
  const std::size_t word = elf.word_size();
  for (int tried = 0; data.size() >= kModuleWords * word && tried < kMostModuleCandidates;
       data.remove_prefix(word)) {
    const ModuleRecord record(elf, data);
    if (!record.is_plausible()) continue;
    if (auto module = record.read()) return module;
    ++tried;
  }
  return std::nullopt;
}

}  // namespace

std::optional<GoModule> find_go_module(const ElfFile& elf) {
  const auto area = module_area(elf);
  if (!area) return std::nullopt;
  std::string data = elf.read_loaded(area->start, std::min(area->size(), kLargestSearchedData));
  if (auto module = search_for_module(elf, data)) return module;
  fill_in_pointers(elf, area->start, data);
  return search_for_module(elf, data);
}

}  // namespace opsample
