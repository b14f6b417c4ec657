#include "libsample/symbols/plt.h"

#include <map>

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

using Slots = std::map<std::uint64_t, PltStub>;  // by address; the stubs have no range yet

std::optional<GElf_Rela> read_relocation(const Section& section, Elf_Data* data, int index) {
  GElf_Rela with_addend;
  GElf_Rel plain;
  if (section.header.sh_type == SHT_RELA) {
    if (::gelf_getrela(data, index, &with_addend) != nullptr) return with_addend;
  } else if (::gelf_getrel(data, index, &plain) != nullptr) {
    return GElf_Rela{plain.r_offset, plain.r_info, 0};
  }
  return std::nullopt;
}

Slots read_slots(const ElfFile& elf) {
  Slots slots;
  for (const Section& section : elf.sections()) {
    if (section.header.sh_type != SHT_RELA && section.header.sh_type != SHT_REL) continue;
    Elf_Data* data = ::elf_getdata(section.handle, nullptr);
    Elf_Scn* table = ::elf_getscn(elf.handle(), section.header.sh_link);
    GElf_Shdr table_header{};
    ::gelf_getshdr(table, &table_header);
    for (int i = 0; const auto relocation = read_relocation(section, data, i); ++i) {
      const auto index = static_cast<int>(GELF_R_SYM(relocation->r_info));
      const auto type = GELF_R_TYPE(relocation->r_info);
      GElf_Sym symbol;
      if (index == 0 && (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)) {
        slots[relocation->r_offset].resolver = static_cast<ElfAddress>(relocation->r_addend);
      } else if (index != 0 &&
                 ::gelf_getsym(::elf_getdata(table, nullptr), index, &symbol) != nullptr) {
        const char* name = ::elf_strptr(elf.handle(), table_header.sh_link, symbol.st_name);
        if (name != nullptr) slots[relocation->r_offset].target = name;
      }
    }
  }
  return slots;
}

std::uint32_t word_at(std::string_view code, std::size_t offset) {
  return static_cast<std::uint32_t>(ByteReader(code.substr(offset), std::endian::little).number(4));
}

void find_x86_stubs(const ElfFile& elf, const Section& section, const Slots& slots,
                    std::vector<PltStub>& stubs) {
  const std::string_view code = section.bytes();
  const auto table = elf.section(".got.plt") ? elf.section(".got.plt") : elf.section(".got");
  const auto slot_of_jump = [&](std::size_t at) -> std::uint64_t {
    if (code.substr(at, 2) == "\xff\xa3" && table) {  // jmp *N(%ebx)
      return static_cast<std::uint32_t>(table->header.sh_addr + word_at(code, at + 2));
    }
    if (code.substr(at, 2) != "\xff\x25") return 0;
    if (elf.header().e_machine == EM_386) return word_at(code, at + 2);
    const auto distance = static_cast<std::int32_t>(word_at(code, at + 2));
    return section.header.sh_addr + at + 6 + static_cast<std::uint64_t>(std::int64_t{distance});
  };
  // Sixteen bytes hold one stub, or two short ones.
  for (std::size_t start = 0; start < code.size(); start += 16) {
    const std::size_t end = std::min(start + 16, code.size());
    const std::size_t before = stubs.size();
    for (std::size_t at = start; at + 6 <= end; ++at) {
      const auto slot = slots.find(slot_of_jump(at));
      if (slot == slots.end()) continue;
      const bool is_second = stubs.size() > before;
      const ElfAddress first = section.range().start + start + (is_second ? 8 : 0);
      if (is_second) stubs.back().range.end = first;
      stubs.push_back(
          {{first, section.range().start + end}, slot->second.target, slot->second.resolver});
    }
  }
}

void find_arm64_stubs(const Section& section, const Slots& slots, std::vector<PltStub>& stubs) {
  constexpr std::uint32_t kBranchTarget = 0xd503245f;  // bti c
  const std::string_view code = section.bytes();
  for (std::size_t at = 0; at + 16 <= code.size(); at += 4) {
    const std::uint32_t page = word_at(code, at);      // adrp x16, PAGE
    const std::uint32_t load = word_at(code, at + 4);  // ldr x17, [x16, OFFSET]
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) continue;
    const std::uint32_t bits = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
    const std::int64_t pages = static_cast<std::int32_t>(bits << 11) >> 11;
    const ElfAddress here = section.range().start + at;
    const auto slot =
        slots.find((raw(here) & ~std::uint64_t{0xfff}) + (static_cast<std::uint64_t>(pages) << 12) +
                   std::uint64_t{load >> 10 & 0xfff} * 8);
    if (slot == slots.end()) continue;
    const bool is_guarded = at >= 4 && word_at(code, at - 4) == kBranchTarget;
    stubs.push_back(
        {{here - (is_guarded ? 4 : 0), here + 16}, slot->second.target, slot->second.resolver});
  }
}

}  // namespace

std::vector<PltStub> read_plt(const ElfFile& elf) {
  const Slots slots = read_slots(elf);
  const auto machine = elf.header().e_machine;
  std::vector<PltStub> stubs;
  for (const Section& section : elf.sections()) {
    if (!is_plt(section)) continue;
    if (machine == EM_X86_64 || machine == EM_386) find_x86_stubs(elf, section, slots, stubs);
    if (machine == EM_AARCH64) find_arm64_stubs(section, slots, stubs);
  }
  return stubs;
}

}  // namespace opsample
