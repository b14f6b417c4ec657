#include "libsample/symbols/debug_sections.h"

#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "libsample/base/byte_reader.h"
#include "libsample/base/parallel.h"

namespace opsample {
namespace {

constexpr auto kNeeded = std::to_array<std::string_view>(
    {"info", "abbrev", "line", "line_str", "str", "str_offsets", "addr", "ranges", "rnglists"});
constexpr auto kNeededWhenSplit = std::to_array<std::string_view>(
    {"info.dwo", "abbrev.dwo", "str.dwo", "str_offsets.dwo", "rnglists.dwo", "cu_index"});
constexpr std::uint64_t kZstd = 2;  // ELFCOMPRESS_ZSTD

ElfFile reopen(const ElfFile& file) {
  auto copy = ElfFile::open(file.file().duplicate());
  if (!copy) throw Error("it can no longer be read");
  return std::move(*copy);
}

MemoryMapping allocate(const Section& section, std::uint64_t size) {
  MemoryMapping memory = MemoryMapping::anonymous(size);
  if (!memory) throw Error("{} claims a size of {} bytes", section.name, size);
  return memory;
}

bool inflate(std::string_view packed, std::span<char> plain) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&::libdeflate_free_decompressor)>
      inflater(::libdeflate_alloc_decompressor(), &::libdeflate_free_decompressor);
  return inflater &&
         ::libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), plain.data(),
                                      plain.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

MemoryMapping load(const ElfFile& elf, const Section& section) {
  MemoryMapping stored = allocate(section, section.header.sh_size);
  if (read_at(elf.file(), section.header.sh_offset, stored.bytes()) != section.header.sh_size) {
    throw Error("{} is cut short", section.name);
  }
  if ((section.header.sh_flags & SHF_COMPRESSED) == 0) return stored;

  ByteReader reader({stored.bytes().data(), stored.bytes().size()}, elf.byte_order());
  const std::size_t word = elf.is_64_bit() ? 8 : 4;
  const std::uint64_t method = reader.part(word).number(4);
  MemoryMapping plain = allocate(section, reader.number(word));
  reader.skip(word);
  const std::span<char> out = plain.bytes();
  const bool unpacked = method == kZstd
                            ? ::ZSTD_decompress(out.data(), out.size(), reader.rest().data(),
                                                reader.rest().size()) == out.size()
                            : method == ELFCOMPRESS_ZLIB && inflate(reader.rest(), out);
  if (!unpacked) throw Error("{} cannot be decompressed", section.name);
  return plain;
}

// libelf lets its user point a section's data elsewhere. Shrinking the section first keeps it
// from reading the stored bytes.
void substitute(Section section, std::span<const char> bytes) {
  section.header.sh_flags &= ~std::uint64_t{SHF_COMPRESSED};
  section.header.sh_size = section.header.sh_addralign = 1;
  section.header.sh_entsize = 0;
  ::gelf_update_shdr(section.handle, &section.header);
  for (Elf_Data* data :
       {::elf_getdata(section.handle, nullptr), ::elf_rawdata(section.handle, nullptr)}) {
    if (data == nullptr) throw Error("{} cannot be read", section.name);
    data->d_buf = const_cast<char*>(bytes.data());  // libdw only reads it
    data->d_size = bytes.size();
  }
}

void hide_namesake(std::vector<Section>& sections, const Section& section) {
  const auto namesake = std::ranges::find(sections, section.name, &Section::name);
  if (namesake == sections.end()) return;
  namesake->hide();
  sections.erase(namesake);
}

}  // namespace

DebugSections::DebugSections(const ElfFile& file, Kind kind) : elf_(reopen(file)) {
  const auto names =
      kind == Kind::kSplit ? std::span<const std::string_view>(kNeededWhenSplit) : kNeeded;
  std::vector<Section> needed;
  for (Section& section : elf_.sections()) {
    // With this link in sight, libdw would open whatever file it names, unchecked.
    if (section.name == ".gnu_debugaltlink") section.hide();
    if (!section.name.starts_with(".debug_") || section.header.sh_type == SHT_NOBITS) continue;
    if (section.header.sh_size > 0 && std::ranges::count(names, section.name.substr(7)) > 0) {
      // GCC gives each split type unit a section of its own, before that of the code.
      if (section.name == ".debug_info.dwo") hide_namesake(needed, section);
      needed.push_back(section);
    } else {
      section.hide();
    }
  }
  std::ranges::sort(needed, std::greater{},
                    [](const Section& section) { return section.header.sh_size; });
  contents_.resize(needed.size());
  parallel_for(needed.size(), [&](std::size_t i) { contents_[i] = load(elf_, needed[i]); });
  for (std::size_t i = 0; i < needed.size(); ++i) substitute(needed[i], contents_[i].bytes());
}

DebugSections::DebugSections(const ElfFile& file, const Parts& parts) : elf_(reopen(file)) {
  for (Section& section : elf_.sections()) {
    const auto part = parts.find(section.name);
    if (part != parts.end() && !part->second.empty()) {
      substitute(section, part->second);
    } else if (section.header.sh_type != SHT_STRTAB) {
      section.hide();
    }
  }
}

DwarfOwner DebugSections::open() const {
  DwarfOwner dwarf(::dwarf_begin_elf(elf_.handle(), DWARF_C_READ, nullptr));
  if (!dwarf) throw Error("{}", ::dwarf_errmsg(-1));
  return dwarf;
}

std::string_view DebugSections::bytes(std::string_view name) const {
  auto section = elf_.section(name);
  if (!section) section = elf_.section(fmt::format(".z{}", name.substr(1)));
  const Elf_Data* data = section ? ::elf_getdata(section->handle, nullptr) : nullptr;
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

}  // namespace opsample
