#include "libsample/symbols/function_table.h"

#include <algorithm>
#include <array>

#include "libsample/base/byte_reader.h"
#include "libsample/elf/frame_ranges.h"
#include "libsample/elf/symbol_names.h"

namespace opsample {
namespace {

// What compilers add to the pieces and specialised copies of a function.
constexpr auto kPartSuffixes = std::to_array<std::string_view>(
    {"cold", "part", "isra", "constprop", "clone", "localalias", "specialized", "__part"});
// What they add to tell apart static functions that have one name.
constexpr auto kUniqueSuffixes = std::to_array<std::string_view>({"lto_priv", "llvm", "__uniq"});

// Only from the end, and only with their numbers: Rust's and Go's own names have dots too.
template <class Suffixes>
std::string_view cut_at(std::string_view name, const Suffixes& suffixes) {
  while (name.find('.') != std::string_view::npos) {
    std::string_view rest = name;
    const std::size_t digits = rest.find_last_not_of("0123456789");
    const bool is_numbered =
        digits != std::string_view::npos && digits + 1 < rest.size() && rest[digits] == '.';
    if (is_numbered) rest = rest.substr(0, digits);
    const std::size_t dot = rest.rfind('.');
    if (dot == std::string_view::npos || dot == 0) return name;
    const std::string_view word = rest.substr(dot + 1);
    if (std::ranges::count(suffixes, word) == 0 ||
        (!is_numbered && word != "cold" && word != "localalias"))
      return name;
    name = rest.substr(0, dot);
  }
  return name;
}

std::string_view whole_name(std::string_view symbol) {
  return cut_at(symbol.substr(0, symbol.find('@')), kPartSuffixes);
}

std::size_t name_hash(std::string_view symbol) {
  return std::hash<std::string_view>()(whole_name(symbol));
}

ElfAddress start_of(const ElfSymbol& symbol) { return symbol.range.start; }

}  // namespace

std::string_view plain_name(std::string_view symbol) {
  return whole_name(cut_at(whole_name(symbol), kUniqueSuffixes));
}

FunctionTable::FunctionTable(const ElfFile& code, const ElfFile* debug, const GoTable* go)
    : code_(code), go_(go) {
  std::ranges::copy_if(code.sections(), std::back_inserter(code_sections_), &Section::is_code);
  if (debug != nullptr) symbols_ = read_code_symbols(*debug, SHT_SYMTAB);
  if (symbols_.empty()) symbols_ = read_code_symbols(code, SHT_SYMTAB);
  is_complete_ = !symbols_.empty();
  if (!is_complete_) {
    symbols_ = read_code_symbols(code, SHT_DYNSYM);
    mini_debug_info_ = open_mini_debug_info(code);
    if (mini_debug_info_) {
      std::ranges::copy(read_code_symbols(*mini_debug_info_, SHT_SYMTAB),
                        std::back_inserter(symbols_));
      is_complete_ = true;
    }
  }
  std::ranges::stable_sort(symbols_, {}, start_of);
  reach_.reserve(symbols_.size());
  for (const ElfSymbol& symbol : symbols_) {
    reach_.push_back(reach_.empty() ? symbol.range.end : std::max(reach_.back(), symbol.range.end));
  }
}

std::optional<FunctionMatch> FunctionTable::find(ElfAddress address) {
  if (const ElfSymbol* symbol = find_symbol(address)) {
    const ElfSymbol& owner = best_alias(owner_of(*symbol));
    return FunctionMatch{std::string(plain_name(owner.name)), owner.range.start, symbol->range,
                         false, owner.unit_name};
  }
  if (auto match = find_in_go(address)) return match;
  const auto section = std::ranges::find_if(code_sections_, [&](const Section& candidate) {
    return candidate.range().contains(address);
  });
  if (section == code_sections_.end()) return std::nullopt;
  return is_plt(*section) ? find_stub(address, *section) : find_without_size(address, *section);
}

// The innermost, where one symbol lies within another.
const ElfSymbol* FunctionTable::find_symbol(ElfAddress address) const {
  auto count = static_cast<std::size_t>(std::ranges::upper_bound(symbols_, address, {}, start_of) -
                                        symbols_.begin());
  for (; count > 0 && reach_[count - 1] > address; --count) {
    if (symbols_[count - 1].range.contains(address)) return &best_alias(symbols_[count - 1]);
  }
  return nullptr;
}

const ElfSymbol& FunctionTable::best_alias(const ElfSymbol& symbol) const {
  const ElfSymbol* best = &symbol;
  const auto rank = [](const ElfSymbol& alias) {
    // A resolver bears the name of the function that it picks, which is not the code here.
    return std::pair(alias.is_resolver, alias_rank(alias.name, alias.is_local));
  };
  for (const ElfSymbol& alias :
       std::ranges::equal_range(symbols_, symbol.range.start, {}, start_of)) {
    if (alias.range == symbol.range && rank(alias) < rank(*best)) best = &alias;
  }
  return *best;
}

const ElfSymbol& FunctionTable::owner_of(const ElfSymbol& part) {
  const std::string_view name = whole_name(part.name);
  if (name == part.name.substr(0, part.name.find('@'))) return part;
  if (by_name_hash_.empty()) {
    by_name_hash_.reserve(symbols_.size());
    for (const ElfSymbol& symbol : symbols_)
      by_name_hash_.emplace_back(name_hash(symbol.name), &symbol);
    std::ranges::sort(by_name_hash_);
  }
  // The function itself in the part's own file, else the only one there is elsewhere (the linker
  // moves hidden functions to a file of their own), else the first part in this file.
  const ElfSymbol* first_part = &part;
  std::vector<const ElfSymbol*> elsewhere;
  for (const auto& [hash, candidate] : std::ranges::equal_range(
           by_name_hash_, name_hash(name), {}, [](const auto& entry) { return entry.first; })) {
    if (whole_name(candidate->name) != name) continue;
    const bool is_whole = candidate->name.substr(0, candidate->name.find('@')) == name;
    if (is_whole && candidate->unit == part.unit) return *candidate;
    if (is_whole) elsewhere.push_back(candidate);
    if (!is_whole && candidate->unit == part.unit) first_part = std::min(first_part, candidate);
  }
  // A cold part always has its function; a specialised copy may be all that is left of a static.
  if (!part.name.substr(name.size()).starts_with(".cold")) {
    std::erase_if(elsewhere, [](const ElfSymbol* other) { return other->unit != 0; });
  }
  return elsewhere.size() == 1 ? *elsewhere.front() : *first_part;
}

std::optional<FunctionMatch> FunctionTable::find_in_go(ElfAddress address) const {
  const auto function = go_ != nullptr ? go_->function_at(address) : std::nullopt;
  if (!function) return std::nullopt;
  const Range<ElfAddress> code{function->range.start, go_->end_of_code(*function)};
  if (!code.contains(address)) return std::nullopt;
  return FunctionMatch{std::string(function->name), code.start, code};
}

const ElfSymbol* FunctionTable::label_at(ElfAddress address) const {
  const auto symbol = std::ranges::lower_bound(symbols_, address, {}, start_of);
  if (symbol == symbols_.end() || symbol->range != Range<ElfAddress>{address, address})
    return nullptr;
  return &best_alias(*symbol);
}

std::optional<FunctionMatch> FunctionTable::find_stub(ElfAddress address, const Section& plt) {
  const auto start_of_stub = [](const PltStub& stub) { return stub.range.start; };
  if (!stubs_) {
    stubs_ = read_plt(code_);
    std::ranges::stable_sort(*stubs_, {}, start_of_stub);
  }
  const auto next = std::ranges::upper_bound(*stubs_, address, {}, start_of_stub);
  if (next == stubs_->begin() || !(next - 1)->range.contains(address))
    return FunctionMatch{"", plt.range().start, plt.range(), true};
  const PltStub& stub = *(next - 1);
  std::string_view target = stub.target;
  for (const ElfSymbol& symbol : std::ranges::equal_range(symbols_, stub.resolver, {}, start_of)) {
    const bool is_better =
        target.empty() || alias_rank(symbol.name, false) < alias_rank(target, false);
    if (symbol.is_resolver && is_better) target = symbol.name;
  }
  return FunctionMatch{std::string(plain_name(target)), stub.range.start, stub.range, true};
}

std::optional<FunctionMatch> FunctionTable::find_without_size(ElfAddress address,
                                                              const Section& section) {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, start_of);
  const ElfSymbol* label = nullptr;
  if (after != symbols_.begin() && (after - 1)->range.size() == 0)
    label = &best_alias(*(after - 1));

  const auto next = std::ranges::upper_bound(frames(), address, {}, &Range<ElfAddress>::start);
  const auto* frame = next == frames().begin() ? nullptr : &*(next - 1);
  if (frame != nullptr && frame->contains(address)) {
    // A signal trampoline's CFI begins a byte early, where unwinders look for a call.
    if (const ElfSymbol* trampoline = label_at(frame->start + 1);
        trampoline != nullptr && label_at(frame->start) == nullptr) {
      const ElfAddress entry = trampoline->range.start;
      return FunctionMatch{std::string(plain_name(trampoline->name)), entry, {entry, frame->end}};
    }
    const bool is_named = label != nullptr && label->range.start == frame->start;
    return FunctionMatch{
        is_named ? std::string(plain_name(label->name)) : name_by_jump(frame->start), frame->start,
        *frame};
  }
  // Assembly with neither a size nor CFI ends at the next function, if every function is known.
  if (label == nullptr || !is_complete_ || !section.range().contains(label->range.start) ||
      (frame != nullptr && frame->end > label->range.start)) {
    return std::nullopt;
  }
  ElfAddress end = section.range().end;
  if (after != symbols_.end()) end = std::min(end, after->range.start);
  if (next != frames().end()) end = std::min(end, next->start);
  return FunctionMatch{
      std::string(plain_name(label->name)), label->range.start, {label->range.start, end}};
}

// The x86 vdso exports clock_gettime as a lone jump to a function that has no symbol.
std::string FunctionTable::name_by_jump(ElfAddress target) const {
  constexpr std::size_t kMostVdsoSymbols = 32;
  constexpr std::size_t kJumpSize = 5;
  const auto machine = code_.header().e_machine;
  if (symbols_.size() > kMostVdsoSymbols || (machine != EM_X86_64 && machine != EM_386)) return {};
  for (const ElfSymbol& symbol : symbols_) {
    if (!symbol.name.starts_with("__vdso_")) continue;
    for (const Section& section : code_sections_) {
      const std::size_t offset = symbol.range.start - section.range().start;
      if (offset >= section.bytes().size()) continue;
      std::string_view code = section.bytes().substr(offset, symbol.range.size());
      if (code.starts_with("\xf3\x0f\x1e"))
        code.remove_prefix(std::min<std::size_t>(4, code.size()));  // endbr
      if (code.size() != kJumpSize || code.front() != '\xe9') continue;
      const auto distance =
          static_cast<std::int32_t>(ByteReader(code.substr(1), std::endian::little).number(4));
      if (symbol.range.end + static_cast<std::uint64_t>(std::int64_t{distance}) == target) {
        return std::string(plain_name(best_alias(symbol).name));
      }
    }
  }
  return {};
}

const std::vector<Range<ElfAddress>>& FunctionTable::frames() {
  if (!frames_) frames_ = frame_ranges(code_);
  return *frames_;
}

}  // namespace opsample
