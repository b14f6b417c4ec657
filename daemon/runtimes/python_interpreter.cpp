#include "daemon/runtimes/python_interpreter.h"

#include <array>
#include <map>
#include <set>

#include "libsample/base/byte_reader.h"
#include "libsample/elf/frame_ranges.h"

namespace opsample {
namespace {

using ExportedSymbols = std::map<std::string_view, Range<ElfAddress>>;

constexpr int kOldestPython = 9;
constexpr int kFirstToDescribeItself = 13;
constexpr int kNewestPython = 14;
constexpr std::string_view kEvaluationLoop = "_PyEval_EvalFrameDefault";
constexpr auto kWantedSymbols = std::to_array<std::string_view>(
    {kEvaluationLoop, "_PyRuntime", "PyCode_Type", "Py_Version", "Py_NewRef", "PyFrame_GetCode"});

// Offsets in the order of bpf::PythonRuntime, after that of `interpreters.head` in _PyRuntime.
using PythonOffsets = std::array<std::uint16_t, 16>;

// clang-format off
constexpr auto kOffsets = std::to_array<PythonOffsets>({
  //   interpreter  thread        frame             code                      str
  {32, 0,  8,       8, 176, 24,   24, 32, 104,  0,  112, 104, 120, 40,   0,   48},  // 3.9
  {32, 0,  8,       8, 176, 24,   24, 32,  96,  0,  112, 104, 120, 40,   0,   48},  // 3.10
  {40, 0, 16,       8, 152, 56,   48, 32,  56, 68,  128, 112, 136, 72, 184,   48},  // 3.11
  {40, 0, 72,       8, 136, 56,    8,  0,  56, 70,  128, 112, 136, 68, 192,   40},  // 3.12
});
// Where _Py_DebugOffsets, at the start of _PyRuntime, has each of them.
constexpr auto kPlacesOfOffsets = std::to_array<PythonOffsets>({
  {40, 64, 72,  168, 192, 184,  232, 240, 248, 264,  296, 280, 304, 312, 344,  560},  // 3.13
  {40, 64, 72,  192, 216, 208,  256, 264, 272, 288,  336, 320, 344, 352, 384,  640},  // 3.14
});
// clang-format on

ExportedSymbols python_symbols_of(const ElfFile& elf) {
  constexpr std::uint64_t kLargestTable = 16 << 20;
  ExportedSymbols found;
  const auto names = elf.section(".dynstr");
  const auto table = elf.section(".dynsym");
  if (!names || !table || std::max(names->header.sh_size, table->header.sh_size) > kLargestTable)
    return found;
  const std::string text = elf.read_loaded(names->range().start, names->header.sh_size);
  if (text.find(kEvaluationLoop) == std::string::npos) return found;
  const std::string symbols = elf.read_loaded(table->range().start, table->header.sh_size);
  for (ByteReader reader(symbols); reader.rest().size() >= sizeof(Elf64_Sym);) {
    const auto symbol = reader.read<Elf64_Sym>();
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= text.size()) continue;
    const std::string_view start = std::string_view(text).substr(symbol.st_name, 32);
    const auto* wanted = std::ranges::find(kWantedSymbols, ByteReader(start).c_string());
    if (wanted != kWantedSymbols.end())
      found[*wanted] = {ElfAddress{symbol.st_value}, ElfAddress{symbol.st_value + symbol.st_size}};
  }
  return found;
}

// Py_Version came with 3.11. Each of the two before it is known by a function that it added.
int minor_version_of(const ElfFile& elf, const ExportedSymbols& symbols) {
  const auto version = symbols.find("Py_Version");
  if (version == symbols.end())
    return symbols.contains("Py_NewRef") ? 10 : symbols.contains("PyFrame_GetCode") ? 9 : 0;
  const std::uint32_t number = ByteReader(elf.read_loaded(version->second.start, 4)).u32();
  return number >> 24 == 3 ? static_cast<int>(number >> 16 & 0xff) : 0;
}

std::optional<PythonOffsets> offsets_of(const ElfFile& elf, ElfAddress runtime, int version) {
  constexpr std::size_t kDebugOffsetsSize = 1024;
  if (version < kFirstToDescribeItself) return kOffsets.at(version - kOldestPython);
  const std::string described = elf.read_loaded(runtime, kDebugOffsetsSize);
  ByteReader header(described);
  if (header.bytes(8) != "xdebugpy") return std::nullopt;
  header.skip(sizeof(std::uint64_t));
  if (const bool is_free_threaded = header.u64() != 0; is_free_threaded) return std::nullopt;
  PythonOffsets offsets = kPlacesOfOffsets.at(version - kFirstToDescribeItself);
  for (std::uint16_t& offset : offsets) {
    ByteReader field(described);
    field.skip(offset);
    const std::uint64_t value = field.u64();
    if (value > UINT16_MAX) return std::nullopt;
    offset = static_cast<std::uint16_t>(value);
  }
  return offsets;
}

// On x86-64 a compiler moves the rarely run blocks of a function to a part that has no name once
// the file is stripped. That part is the one with many of the function's jumps into it.
std::vector<Range<ElfAddress>> parts_split_from(const ElfFile& elf, Range<ElfAddress> function) {
  constexpr std::size_t kConvincingTargets = 8;
  constexpr std::uint64_t kLargestFunction = 1 << 20;
  if (elf.header().e_machine != EM_X86_64 || function.size() > kLargestFunction) return {};
  const std::string code = elf.read_loaded(function.start, function.size());
  const std::vector<Range<ElfAddress>> ranges = frame_ranges(elf);
  std::map<ElfAddress, std::set<ElfAddress>> targets;  // by the start of the part
  std::vector<Range<ElfAddress>> parts;
  for (std::size_t i = 1; i + 5 <= code.size(); ++i) {
    const auto opcode = static_cast<std::uint8_t>(code[i]);
    if (opcode != 0xe9 && (code[i - 1] != 0x0f || opcode >> 4 != 8)) continue;  // jmp and jcc
    const auto distance = ByteReader(std::string_view(code).substr(i + 1)).read<std::int32_t>();
    const ElfAddress target = function.start + (i + 5 + static_cast<std::uint64_t>(distance));
    const auto part = function.contains(target) ? std::nullopt : range_at(ranges, target);
    if (part && targets[part->start].insert(target).second &&
        targets[part->start].size() == kConvincingTargets) {
      parts.push_back(*part);
    }
  }
  return parts;
}

std::optional<PythonInterpreter> describe_python(const ElfFile& elf,
                                                 const ExportedSymbols& symbols) {
  const int version = minor_version_of(elf, symbols);
  if (version < kOldestPython || version > kNewestPython) return std::nullopt;
  const ElfAddress runtime = symbols.at("_PyRuntime").start;
  const auto offsets = offsets_of(elf, runtime, version);
  if (!offsets) return std::nullopt;

  const PythonOffsets& o = *offsets;
  const Range<ElfAddress> loop = symbols.at(kEvaluationLoop);
  PythonInterpreter python{{runtime + o[0] - loop.start,
                            symbols.at("PyCode_Type").start - loop.start,
                            static_cast<__u16>(version), o[1], o[2], o[3], o[4], o[5], o[6], o[7],
                            o[8], o[9], o[10], o[11], o[12], o[13], o[14], o[15]}};
  python.evaluation_loop.push_back(elf.place_in_file(loop.start, loop.size()));
  for (const Range<ElfAddress>& part : parts_split_from(elf, loop))
    python.evaluation_loop.push_back(elf.place_in_file(part.start, part.size()));
  return python;
}

}  // namespace

std::optional<PythonInterpreter> identify_python(const ElfFile& elf) {
  if (!elf.is_64_bit() || elf.byte_order() != std::endian::native) return std::nullopt;
  const ExportedSymbols symbols = python_symbols_of(elf);
  if (!symbols.contains(kEvaluationLoop) || !symbols.contains("_PyRuntime") ||
      !symbols.contains("PyCode_Type")) {
    return std::nullopt;
  }
  try {
    return describe_python(elf, symbols);
  } catch (const Error&) {
    return std::nullopt;  // a symbol lies outside the file
  }
}

}  // namespace opsample
