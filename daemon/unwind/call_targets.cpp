#include "daemon/unwind/call_targets.h"

#include <algorithm>

#include "libsample/base/byte_reader.h"
#include "libsample/elf/frame_ranges.h"

namespace opsample {
namespace {

constexpr std::uint64_t kLargestSection = 64 << 20;
constexpr std::uint64_t kMostCode = 128 << 20;
constexpr std::size_t kLongestName = 4096;

// Each of these opcodes is followed by a displacement from the end of its instruction.
constexpr std::string_view kCall = "\xe8";
constexpr std::string_view kCallThroughSlot = "\xff\x15";
constexpr std::string_view kJumpThroughSlot = "\xff\x25";
constexpr std::size_t kDistanceSize = 4;

// The target of the 32-bit displacement at byte `at` of `code`, which is loaded at `start`.
ElfAddress destination(std::string_view code, ElfAddress start, std::size_t at) {
  const std::int64_t distance = static_cast<std::int32_t>(
      ByteReader(code.substr(at), std::endian::little).number(kDistanceSize));
  return start + at + kDistanceSize + static_cast<std::uint64_t>(distance);
}

Elf_Data* data_of(const Section& section) {
  return section.header.sh_size <= kLargestSection ? ::elf_getdata(section.handle, nullptr)
                                                   : nullptr;
}

}  // namespace

CallTargets::CallTargets(const ElfFile& elf) : segments_(elf.segments()) {
  const auto frames = elf.section(".eh_frame");
  if (frames && frames->header.sh_size <= kLargestSection) functions_ = frame_ranges(elf);
  std::uint64_t room = std::min(kMostCode, static_cast<std::uint64_t>(elf.file().status().st_size));
  for (const Segment& segment : segments_) {
    if (!segment.executable || segment.in_file.size() > room) continue;
    room -= segment.in_file.size();
    std::string bytes(segment.in_file.size(), '\0');
    bytes.resize(read_at(elf.file(), raw(segment.in_file.start), bytes));
    code_.emplace_back(segment.address, std::move(bytes));
  }
  // i386 reaches its GOT through a register.
  if (elf.header().e_machine == EM_X86_64) read_dynamic_links(elf);
}

std::size_t CallTargets::bytes() const {
  std::size_t sum = functions_.size() * sizeof(Range<ElfAddress>);
  for (const auto& [start, code] : code_) sum += code.size();
  return sum;
}

void CallTargets::read_dynamic_links(const ElfFile& elf) {
  const auto table = elf.section(".dynsym");
  const auto strings = elf.section(".dynstr");
  if (!table || !strings || strings->header.sh_size > kLargestSection) return;
  Elf_Data* symbols = data_of(*table);
  const std::string_view names = strings->bytes();
  const auto name_of = [&](const GElf_Sym& symbol) {
    const std::string_view rest =
        names.substr(std::min<std::size_t>(symbol.st_name, names.size()), kLongestName);
    return NameHash{std::hash<std::string_view>()(rest.substr(0, rest.find('\0')))};
  };
  GElf_Sym symbol;
  for (int i = 0; ::gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    if (symbol.st_shndx == SHN_UNDEF) continue;
    exports_.push_back(
        {name_of(symbol),
         {ElfAddress{symbol.st_value}, GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC}});
  }
  std::ranges::sort(exports_, {}, &std::pair<NameHash, Export>::first);

  for (const Section& section : elf.sections()) {
    if (is_plt(section)) stubs_.push_back(section.range());
  }
  for (const char* name : {".rela.plt", ".rela.dyn"}) {
    const auto section = elf.section(name);
    Elf_Data* relocations = section ? data_of(*section) : nullptr;
    GElf_Rela relocation;
    for (int i = 0; ::gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
      const auto type = GELF_R_TYPE(relocation.r_info);
      if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
          ::gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) !=
              nullptr) {
        imports_[ElfAddress{relocation.r_offset}] = name_of(symbol);
      }
    }
  }
}

std::optional<Range<ElfAddress>> CallTargets::function_at(FileOffset offset) const {
  const auto address = code_address(segments_, offset);
  return address ? range_at(functions_, *address) : std::nullopt;
}

CallTargets::Target CallTargets::target_of(FileOffset call) const {
  constexpr std::size_t kCallSize = kCallThroughSlot.size() + kDistanceSize;
  constexpr std::size_t kStubSize = 16;
  const auto last_byte = code_address(segments_, call);
  if (!last_byte) return {};
  const ElfAddress start = *last_byte + 1 - kCallSize;
  const std::string_view code = read_code(start, kCallSize);
  if (code.size() < kCallSize) return {};
  const ElfAddress target = destination(code, start, kCallThroughSlot.size());
  if (code.starts_with(kCallThroughSlot)) return bound_at(target);
  if (!code.substr(1).starts_with(kCall)) return {};
  if (std::ranges::none_of(stubs_, [&](const auto& range) { return range.contains(target); }))
    return {target, std::nullopt};

  // The call goes to a PLT stub. Linkers differ in what a stub does before it jumps through the
  // GOT, so search for the jump.
  const std::string_view stub = read_code(target, kStubSize);
  const std::size_t jump = stub.find(kJumpThroughSlot);
  if (jump == std::string::npos || jump + kCallSize > stub.size()) return {};
  return bound_at(destination(stub, target, jump + kJumpThroughSlot.size()));
}

CallTargets::Target CallTargets::bound_at(ElfAddress slot) const {
  const auto found = imports_.find(slot);
  return found == imports_.end() ? Target{} : Target{std::nullopt, found->second};
}

bool CallTargets::binds(NameHash name, ElfAddress function) const {
  constexpr std::size_t kLongestResolver = 1024;
  constexpr std::size_t kMostVersions = 8;
  auto entry = std::ranges::lower_bound(exports_, name, {}, &std::pair<NameHash, Export>::first);
  for (std::size_t tried = 0;
       tried < kMostVersions && entry != exports_.end() && entry->first == name; ++tried, ++entry) {
    const auto [address, is_resolver] = entry->second;
    if (!is_resolver && address == function) return true;
    const auto resolver = is_resolver ? range_at(functions_, address) : std::nullopt;
    if (!resolver) continue;
    // An IFUNC resolver loads the address of each implementation that it may pick, so look for
    // a displacement in its code that points to `function`.
    const std::string_view code =
        read_code(address, std::min<std::uint64_t>(resolver->end - address, kLongestResolver));
    for (std::size_t at = 0; at + kDistanceSize <= code.size(); ++at) {
      if (destination(code, address, at) == function) return true;
    }
  }
  return false;
}

std::string_view CallTargets::read_code(ElfAddress address, std::size_t size) const {
  for (const auto& [start, bytes] : code_) {
    if (address - start < bytes.size())
      return std::string_view(bytes).substr(address - start, size);
  }
  return {};
}

}  // namespace opsample
