// A Go program's table of functions, and the record that leads to it.

#include "libsample/elf/go_table.h"

#include <array>
#include <cstring>

#include "tests/fuzz/fuzzing.h"

namespace opsample {
namespace {

constexpr std::uint64_t kTextSize = 256;
constexpr std::uint64_t kHeaderAt = 512;
constexpr std::uint64_t kPartsAt = 576;
constexpr std::uint64_t kPartSize = 256;
constexpr std::uint64_t kRecordAt = 2048;

template <class T>
void put(std::string& file, std::uint64_t offset, const T& value) {
  std::memcpy(&file.at(offset), &value, sizeof(value));
}

// Chance would never find a sound frame for the table, and a real program is too large to mutate.
std::string program_around(std::string parts, std::uint32_t magic) {
  constexpr std::uint64_t kNoteAt = 256;
  constexpr std::uint64_t kFunctions = 2;
  std::string file(kRecordAt + 512, '\0');
  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG "\2\1\1", 7);
  header.e_phoff = sizeof(header);
  header.e_phnum = 2;
  put(file, 0, header);
  put(file, sizeof(header),
      std::to_array<Elf64_Phdr>({{PT_LOAD, PF_W, 0, 0, 0, file.size(), file.size(), 1},
                                 {PT_NOTE, 0, kNoteAt, kNoteAt, 0, 16, 16, 4}}));
  put(file, kNoteAt, std::to_array<std::uint32_t>({4, 0, 4, 'G' | 'o' << 8}));
  put(file, kHeaderAt, std::to_array<std::uint32_t>({magic, 0x08010000}));
  parts.resize(5 * kPartSize);
  file.replace(kPartsAt, parts.size(), parts);

  std::array<std::uint64_t, 41> record{kHeaderAt};
  for (std::uint64_t part = 0; part < 5; ++part) {
    record.at(1 + 3 * part) = kPartsAt + part * kPartSize;
    record.at(2 + 3 * part) = record.at(3 + 3 * part) = kPartSize;
  }
  record[17] = kFunctions + 1;
  record[21] = kTextSize;
  record[38] = record[40] = kPartsAt;
  put(file, kRecordAt, record);
  put(file, record[13], std::uint32_t{0});
  put(file, record[13] + kFunctions * 8, std::uint32_t{kTextSize});
  return file;
}

}  // namespace

void fuzz(FuzzedDataProvider& input) {
  const std::uint32_t magic = input.PickValueInArray({0xfffffff0U, 0xfffffff1U});
  std::vector<std::pair<std::uint16_t, char>> faults(input.ConsumeIntegralInRange(0U, 4U));
  for (auto& [offset, byte] : faults) {
    offset = input.ConsumeIntegral<std::uint16_t>();
    byte = input.ConsumeIntegral<char>();
  }
  std::string file = program_around(input.ConsumeRemainingBytesAsString(), magic);
  for (const auto& [offset, byte] : faults) file[offset % file.size()] = byte;
  const auto elf = ElfFile::from_memory(std::move(file));
  const auto table = elf ? GoTable::load(*elf, GoTable::Detail::kSources) : std::nullopt;
  require(table || !faults.empty());
  if (!table) return;
  try {
    for (ElfAddress address{}; raw(address) <= kTextSize; address = address + 16) {
      const auto function = table->function_at(address);
      if (!function) continue;
      require(function->range.contains(address));
      require(table->end_of_code(*function) <= function->range.end);
      const auto size = table->frame_size_at(*function, address);
      require(!size || (size->range.contains(address) && size->bytes >= 0));
      require(!table->source_at(*function, address).empty() || !faults.empty());
    }
  } catch (const Error&) {
    require(false);  // lookups never throw
  }
}

}  // namespace opsample
