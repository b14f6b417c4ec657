#include "libsample/elf/frame_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

std::string_view between(const std::uint8_t* start, const std::uint8_t* end) {
  return {reinterpret_cast<const char*>(start), reinterpret_cast<const char*>(end)};
}

// The value part of a DW_EH_PE encoding.
std::uint64_t read_encoded(ByteReader& reader, unsigned encoding, const ElfFile& elf) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr: return reader.number(elf.is_64_bit() ? 8 : 4);
    case DW_EH_PE_udata4: return reader.number(4);
    case DW_EH_PE_sdata4:
      return static_cast<std::uint64_t>(std::int64_t{static_cast<std::int32_t>(reader.number(4))});
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return reader.number(8);
    default: throw Error("an unusual address encoding");
  }
}

unsigned address_encoding(const Dwarf_CIE& cie, const ElfFile& elf) {
  ByteReader data(
      between(cie.augmentation_data, cie.augmentation_data + cie.augmentation_data_size),
      elf.byte_order());
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') return data.read<std::uint8_t>();
    if (letter == 'L') data.skip(1);
    if (letter == 'P') read_encoded(data, data.read<std::uint8_t>(), elf);
  }
  return DW_EH_PE_absptr;
}

// Adds the ranges of up to `most` functions. `data` is loaded at `address`.
void read_frames(const ElfFile& elf, Elf_Data* data, ElfAddress address, std::uint64_t most,
                 std::vector<Range<ElfAddress>>& ranges) {
  std::map<Dwarf_Off, unsigned> encodings;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off offset = 0, next = 0;
       ranges.size() < most &&
       ::dwarf_next_cfi(elf.header().e_ident, data, true, offset, &next, &entry) == 0;
       offset = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[offset] = address_encoding(entry.cie, elf);
      continue;
    }
    const auto encoding = encodings.find(entry.fde.CIE_pointer);
    if (encoding == encodings.end()) continue;
    ByteReader reader(between(entry.fde.start, entry.fde.end), elf.byte_order());
    ElfAddress start{read_encoded(reader, encoding->second, elf)};
    if ((encoding->second & 0x70) == DW_EH_PE_pcrel) {
      start = start + raw(address) +
              between(static_cast<const std::uint8_t*>(data->d_buf), entry.fde.start).size();
    }
    ranges.push_back({start, start + read_encoded(reader, encoding->second, elf)});
  }
}

// The index that the program's own unwinder uses says where the frames begin, and their number.
void read_indexed_frames(const ElfFile& elf, std::vector<Range<ElfAddress>>& ranges) {
  constexpr std::uint64_t kLargestIndexHeader = 20;
  constexpr std::uint64_t kMostFrameBytes = 64 << 20;
  const std::vector<Segment> index = elf.segments(PT_GNU_EH_FRAME);
  if (index.empty()) return;
  const std::string header = elf.read_loaded(index[0].address, kLargestIndexHeader);
  ByteReader reader(header, elf.byte_order());
  reader.skip(1);
  const unsigned start_encoding = reader.read<std::uint8_t>();
  const unsigned count_encoding = reader.read<std::uint8_t>();
  reader.skip(1);
  ElfAddress start{read_encoded(reader, start_encoding, elf)};
  if ((start_encoding & 0x70) == DW_EH_PE_pcrel) start = start + raw(index[0].address) + 4;
  const std::uint64_t count =
      count_encoding == DW_EH_PE_omit ? UINT64_MAX : read_encoded(reader, count_encoding, elf);
  std::string frames = elf.read_loaded(start, kMostFrameBytes);
  Elf_Data data{};
  data.d_buf = frames.data();
  data.d_size = frames.size();
  read_frames(elf, &data, start, count, ranges);
}

}  // namespace

std::vector<Range<ElfAddress>> frame_ranges(const ElfFile& elf) {
  std::vector<Range<ElfAddress>> ranges;
  try {
    if (const auto section = elf.section(".eh_frame")) {
      Elf_Data* data = ::elf_rawdata(section->handle, nullptr);
      if (data != nullptr && data->d_buf != nullptr)
        read_frames(elf, data, section->range().start, UINT64_MAX, ranges);
    } else {
      read_indexed_frames(elf, ranges);
    }
  } catch (const Error&) {
    // The ranges before the damage still hold.
  }
  std::erase_if(ranges, [](const auto& range) { return range.start >= range.end; });
  std::ranges::sort(ranges, {}, &Range<ElfAddress>::start);
  return ranges;
}

}  // namespace opsample
