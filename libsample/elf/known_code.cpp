#include "libsample/elf/known_code.h"

#include <algorithm>
#include <array>
#include <string>

#include "libsample/elf/frame_ranges.h"

namespace opsample {
namespace {

using namespace std::string_view_literals;

// Read anew, so that the bytes don't stay in memory with the file.
std::string read_section(const ElfFile& elf, std::string_view name, std::uint64_t largest) {
  const auto section = elf.section(name);
  if (!section || section->header.sh_size > largest) return {};
  std::string bytes(section->header.sh_size, '\0');
  bytes.resize(read_at(elf.file(), section->header.sh_offset, bytes));
  return bytes;
}

// Instructions, with a mask of the bits that must match.
struct CodePattern {
  std::string_view bytes;
  std::string_view mask{};  // for those after the first four; empty if all must

  std::size_t find_in(std::string_view code) const {
    if (mask.empty()) return code.find(bytes);
    const std::string_view head = bytes.substr(0, 4);
    for (auto at = code.find(head); at != std::string_view::npos; at = code.find(head, at + 1)) {
      std::size_t same = head.size();
      while (same < bytes.size() && at + same < code.size() &&
             (code[at + same] & mask[same - head.size()]) == bytes[same]) {
        ++same;
      }
      if (same == bytes.size()) return at;
    }
    return std::string_view::npos;
  }
};

// `mov x8, #__NR_rt_sigreturn; svc #0`, and `mov $15, %rax; syscall`.
constexpr CodePattern kArm64SignalReturn{"\x68\x11\x80\xd2\x01\x00\x00\xd4"sv};
constexpr CodePattern kAmd64SignalReturn{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv};
// glibc's __start_context: `mov x0, x19; cbnz x0, setcontext; b exit`, and `mov %rbx, %rsp;
// mov (%rsp), %rdi; test %rdi, %rdi`. Its CFI describes a caller that it doesn't have.
constexpr CodePattern kArm64ContextStart{"\xe0\x03\x13\xaa\x00\x00\xf0\xb5\x00\x00\x00\x14"sv,
                                         "\x1f\x00\xf0\xff\x00\x00\x00\xfc"sv};
constexpr CodePattern kAmd64ContextStart{"\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"sv};

// The range starts a byte early, since that is where a return address is looked up.
void add_entered_by_return(std::vector<KnownCode>& known, std::string_view code, ElfAddress start,
                           const CodePattern& pattern, UnwindRule rule) {
  // A function may begin with `endbr64`, with `bti c`, or with a `nop` in place of that.
  constexpr std::array kLandingPads{"\xf3\x0f\x1e\xfa"sv, "\x5f\x24\x03\xd5"sv,
                                    "\x1f\x20\x03\xd5"sv};
  const std::size_t at = pattern.find_in(code);
  if (at == std::string_view::npos) return;
  std::size_t entry = at;
  for (const std::string_view pad : kLandingPads) {
    if (code.substr(0, at).ends_with(pad)) entry = at - pad.size();
  }
  rule.is_entered_by_return = true;
  known.push_back({{start + entry - 1, start + at + pattern.bytes.size()}, std::move(rule), true});
}

// musl calls main, and each thread's function, from code without CFI.
void add_roots_of_musl(std::vector<KnownCode>& known, const ElfFile& elf) {
  constexpr std::uint64_t kLargestSymbolTable = 16 << 20;
  const auto table = elf.section(".symtab");
  if (!table || table->header.sh_size > kLargestSymbolTable) return;
  const std::string names = read_section(elf, ".strtab", 4 * kLargestSymbolTable);
  if (names.find("\0libc_start_main_stage2\0"sv) == std::string::npos) return;
  Elf_Data* symbols = ::elf_getdata(table->handle, nullptr);
  std::string_view source;
  GElf_Sym symbol;
  for (int i = 0; symbols != nullptr && ::gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    if (symbol.st_name >= names.size()) continue;
    const std::string_view name = &names[symbol.st_name];
    if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) source = name;
    const bool starts_threads = source.starts_with("pthread_create.") && name.starts_with("start");
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
        (starts_threads || name == "libc_start_main_stage2")) {
      const ElfAddress start{symbol.st_value};
      known.push_back({{start, start + symbol.st_size}, {.is_outermost = true}});
    }
  }
}

// What the C library has, whether it is a file of its own or linked into the program.
void add_c_library_code(std::vector<KnownCode>& known, const ElfFile& elf,
                        const Architecture& architecture, const Section& text) {
  constexpr std::uint64_t kLargestCode = 16 << 20;
  constexpr std::uint64_t kLargestNames = 64 << 10;
  const std::string names = read_section(elf, ".dynstr", kLargestNames);
  const auto dynamic = elf.section(".dynstr");
  const bool is_static = !dynamic || dynamic->header.sh_size <= 1;
  const bool is_vdso = names.find("linux-vdso.so") != std::string::npos;
  if (!is_static && !is_vdso && names.find("GLIBC_PRIVATE") == std::string::npos) return;
  if (is_static) add_roots_of_musl(known, elf);
  if (&architecture == &kI386) return;

  const bool is_arm64 = &architecture == &kArm64;
  const std::string code = read_section(elf, ".text", kLargestCode);
  const ElfAddress start = text.range().start;
  add_entered_by_return(known, code, start, is_arm64 ? kArm64SignalReturn : kAmd64SignalReturn,
                        signal_return_rule(architecture));
  // Arm's pattern is too short to be sought in a whole program.
  if (!is_arm64 || names.find("\0makecontext\0"sv) != std::string::npos) {
    add_entered_by_return(known, code, start, is_arm64 ? kArm64ContextStart : kAmd64ContextStart,
                          {.is_outermost = true});
  }
}

// V8's builtins keep frame pointers. A stripped file has no symbol for them, but they are by far
// the largest stretch of its code that has no CFI.
void add_builtins_of_v8(std::vector<KnownCode>& known, const ElfFile& elf,
                        const Architecture& architecture, const Section& text) {
  constexpr std::uint64_t kLeastCode = 8 << 20;
  constexpr std::uint64_t kLeastBuiltins = 512 << 10;
  constexpr std::uint64_t kLargestNames = 32 << 20;
  if (text.header.sh_size < kLeastCode ||
      read_section(elf, ".dynstr", kLargestNames).find("_ZN2v88internal") == std::string::npos) {
    return;
  }
  Range<ElfAddress> largest;
  ElfAddress covered = text.range().start;
  for (const Range<ElfAddress>& function : frame_ranges(elf)) {
    if (!text.range().contains(function.start)) continue;
    if (function.start > covered && function.start - covered > largest.size())
      largest = {covered, function.start};
    covered = std::max(covered, function.end);
  }
  if (largest.size() >= kLeastBuiltins)
    known.push_back({largest, frame_pointer_rule(architecture)});
}

}  // namespace

std::vector<KnownCode> find_known_code(const ElfFile& elf, const Architecture& architecture) {
  std::vector<KnownCode> known;
  // lld writes no CFI for its stubs, nor does any linker for arm64.
  for (const Section& section : elf.sections()) {
    if (is_plt(section)) known.push_back({section.range(), frameless_rule(architecture)});
  }
  if (const auto text = elf.section(".text")) {
    add_c_library_code(known, elf, architecture, *text);
    add_builtins_of_v8(known, elf, architecture, *text);
  }
  return known;
}

}  // namespace opsample
