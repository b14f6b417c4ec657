#pragma once

#include <gelf.h>

#include <bit>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

struct Section {
  Elf_Scn* handle;
  std::string_view name;
  GElf_Shdr header;

  Range<ElfAddress> range() const {
    return {ElfAddress{header.sh_addr}, ElfAddress{header.sh_addr + header.sh_size}};
  }
  bool is_code() const { return (header.sh_flags & SHF_EXECINSTR) != 0; }
  // As the file has them: not decompressed. Empty if the file is cut short.
  std::string_view bytes() const;
  // Makes libdw take it for a section that the file lacks.
  void hide();
};

bool is_plt(const Section& section);

struct Segment {
  Range<FileOffset> in_file;
  ElfAddress address;
  bool executable;
  bool writable = false;

  Range<ElfAddress> range() const { return {address, address + in_file.size()}; }
};

// The address of the code at an offset in the file.
std::optional<ElfAddress> code_address(const std::vector<Segment>& segments, FileOffset offset);

// An ELF file, read rather than mapped: its owner may truncate it at any moment.
// One thread at a time may use it.
class ElfFile {
 public:
  // Nothing if the file is not ELF.
  static std::optional<ElfFile> open(Fd file);
  static std::optional<ElfFile> from_memory(std::string bytes);

  Elf* handle() const { return elf_.get(); }
  const Fd& file() const { return file_; }
  const GElf_Ehdr& header() const { return header_; }
  bool is_64_bit() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }
  std::size_t word_size() const { return is_64_bit() ? 8 : 4; }

  std::endian byte_order() const {
    return header_.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  }

  // What has been read stays; nothing more can be.
  void close_file();

  std::string build_id() const;  // in hex; empty if there is none
  std::vector<Segment> segments(std::uint32_t type = PT_LOAD) const;
  std::vector<Section> sections() const;
  // The section, if its bytes are in this file.
  std::optional<Section> section(std::string_view name) const;
  // Its header promises section headers that it lacks. They come last, so a file that was cut short
  // loses them first. Tools that remove them on purpose also clear the promise.
  bool is_damaged() const;

  // What follows needs no section headers.
  bool has_note_of(std::string_view owner) const;
  // The value of a DT_ entry in the dynamic segment.
  std::optional<std::uint64_t> dynamic_value(std::int64_t tag) const;
  // Where the bytes that are loaded at an address lie; fewer if their segment or the file ends
  // first.
  Range<FileOffset> place_in_file(ElfAddress address, std::uint64_t size) const;
  // A copy of those bytes. Throws if reading fails.
  std::string read_loaded(ElfAddress address, std::uint64_t size) const;

 private:
  struct End {
    void operator()(Elf* elf) const { ::elf_end(elf); }
  };

  ElfFile() = default;
  bool adopt(Elf* elf);

  Fd file_;
  std::unique_ptr<std::string> memory_;
  std::unique_ptr<Elf, End> elf_;
  GElf_Ehdr header_{};
};

// Calls `visit(symbol, name)`. `name` is a function, since most symbols are skipped without it.
template <class Visit>
void for_each_symbol(const ElfFile& elf, std::uint32_t table_type, Visit visit) {
  for (const Section& section : elf.sections()) {
    if (section.header.sh_type != table_type) continue;
    Elf_Data* table = ::elf_getdata(section.handle, nullptr);
    GElf_Sym symbol;
    for (int i = 0; table != nullptr && ::gelf_getsym(table, i, &symbol) != nullptr; ++i) {
      visit(symbol, [&] {
        const char* name = ::elf_strptr(elf.handle(), section.header.sh_link, symbol.st_name);
        return std::string_view(name == nullptr ? "" : name);
      });
    }
  }
}

}  // namespace opsample
