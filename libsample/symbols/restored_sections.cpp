#include "libsample/symbols/restored_sections.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

constexpr std::size_t kLargestRestoredFile = 1 << 30;

// No entry gives the number of dynamic symbols. The last chain of their hash table ends at the
// last.
std::uint64_t count_by_gnu_hash(const ElfFile& elf, ElfAddress address) {
  const std::string table = elf.read_loaded(address, kLargestRestoredFile);
  ByteReader reader(table);
  const std::uint32_t buckets = reader.u32();
  const std::uint32_t first_hashed = reader.u32();
  const std::uint32_t filter_words = reader.u32();
  reader.skip(sizeof(std::uint32_t) + filter_words * elf.word_size());
  std::uint64_t last = 0;
  for (std::uint32_t i = 0; i < buckets; ++i) last = std::max<std::uint64_t>(last, reader.u32());
  if (last < first_hashed) return first_hashed;
  reader.skip((last - first_hashed) * sizeof(std::uint32_t));
  while ((reader.u32() & 1) == 0) ++last;
  return last + 1;
}

std::uint64_t count_dynamic_symbols(const ElfFile& elf) {
  try {
    if (const auto table = elf.dynamic_value(DT_GNU_HASH))
      return count_by_gnu_hash(elf, ElfAddress{*table});
    if (const auto table = elf.dynamic_value(DT_HASH))
      return ByteReader(elf.read_loaded(ElfAddress{*table} + 4, 4)).u32();
  } catch (const Error&) {
    // The code can still be told apart and disassembled.
  }
  return 0;
}

template <class FileHeader, class SectionHeader, class Symbol>
class SectionRestorer {
 public:
  SectionRestorer(const ElfFile& elf, std::string& bytes) : elf_(elf), bytes_(bytes) {}

  void restore() {
    for (const Segment& segment : elf_.segments()) {
      if (segment.executable) add(".text", SHT_PROGBITS, segment.range()).sh_flags |= SHF_EXECINSTR;
    }
    add_symbols();
    SectionHeader& names = add(".shstrtab", SHT_STRTAB, {});
    names.sh_flags = 0;
    assign(names.sh_offset, bytes_.size());
    assign(names.sh_size, names_.size());
    bytes_ += names_;
    bytes_.resize((bytes_.size() + 7) / 8 * 8);

    auto header = ByteReader(bytes_).read<FileHeader>();
    assign(header.e_shoff, bytes_.size());
    assign(header.e_shnum, sections_.size());
    assign(header.e_shstrndx, sections_.size() - 1);
    header.e_shentsize = sizeof(SectionHeader);
    std::memcpy(bytes_.data(), &header, sizeof(header));
    bytes_.append(reinterpret_cast<const char*>(sections_.data()),
                  sections_.size() * sizeof(SectionHeader));
  }

 private:
  template <class Field>
  static void assign(Field& field, std::uint64_t value) {
    field = static_cast<Field>(value);
  }

  SectionHeader& add(std::string_view name, std::uint32_t type, Range<ElfAddress> range) {
    const Range<FileOffset> place = elf_.place_in_file(range.start, range.size());
    SectionHeader& section = sections_.emplace_back();
    assign(section.sh_name, names_.size());
    section.sh_type = type;
    section.sh_flags = SHF_ALLOC;
    assign(section.sh_addr, raw(range.start));
    assign(section.sh_offset, raw(place.start));
    assign(section.sh_size, place.size());
    names_.append(name).push_back('\0');
    return section;
  }

  void add_symbols() {
    const auto table = elf_.dynamic_value(DT_SYMTAB);
    const auto strings = elf_.dynamic_value(DT_STRTAB);
    const std::uint64_t size = count_dynamic_symbols(elf_) * sizeof(Symbol);
    if (!table || !strings || size == 0) return;
    add(".dynstr", SHT_STRTAB,
        {ElfAddress{*strings}, ElfAddress{*strings} + elf_.dynamic_value(DT_STRSZ).value_or(0)});
    SectionHeader& section =
        add(".dynsym", SHT_DYNSYM, {ElfAddress{*table}, ElfAddress{*table} + size});
    assign(section.sh_link, sections_.size() - 2);
    section.sh_info = 1;
    section.sh_entsize = sizeof(Symbol);
    // Symbols still have the numbers of the sections that are gone.
    const std::size_t end =
        std::min<std::size_t>(section.sh_offset + section.sh_size, bytes_.size());
    for (std::size_t at = section.sh_offset; at + sizeof(Symbol) <= end; at += sizeof(Symbol)) {
      auto symbol = ByteReader(std::string_view(bytes_).substr(at)).read<Symbol>();
      if (symbol.st_shndx != SHN_UNDEF) assign(symbol.st_shndx, code_section_at(symbol.st_value));
      std::memcpy(&bytes_[at], &symbol, sizeof(symbol));
    }
  }

  std::size_t code_section_at(std::uint64_t address) const {
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      const SectionHeader& section = sections_[i];
      if ((section.sh_flags & SHF_EXECINSTR) != 0 && address - section.sh_addr < section.sh_size)
        return i;
    }
    return SHN_ABS;
  }

  const ElfFile& elf_;
  std::string& bytes_;
  std::vector<SectionHeader> sections_{SectionHeader{}};
  std::string names_{'\0'};
};

}  // namespace

std::optional<ElfFile> with_restored_sections(const ElfFile& elf) {
  const auto size = static_cast<std::size_t>(elf.file().status().st_size);
  if (elf.byte_order() != std::endian::native || size > kLargestRestoredFile) return std::nullopt;
  try {
    std::string bytes(size, '\0');
    bytes.resize(read_at(elf.file(), 0, bytes));
    if (elf.is_64_bit()) {
      SectionRestorer<Elf64_Ehdr, Elf64_Shdr, Elf64_Sym>(elf, bytes).restore();
    } else {
      SectionRestorer<Elf32_Ehdr, Elf32_Shdr, Elf32_Sym>(elf, bytes).restore();
    }
    Fd copy(::memfd_create("with sections", MFD_CLOEXEC));
    write_all(copy.get(), bytes, "a copy in memory");
    return ElfFile::open(std::move(copy));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace opsample
