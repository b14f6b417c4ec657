#include "libsample/elf/unwind_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

namespace opsample {
namespace {

constexpr std::uint64_t kLargestSection = 64 << 20;
constexpr std::size_t kLongestExpression = 64;
constexpr std::size_t kMostAddresses = 1 << 18;
constexpr std::uint64_t kEntryCodeSize = 128;

using Operations = std::span<const Dwarf_Op>;

Expression to_expression(Operations operations) {
  Expression expression;
  for (const Dwarf_Op& op : operations.first(std::min(operations.size(), kLongestExpression))) {
    expression.push_back({op.atom, op.number, op.number2});
  }
  if (operations.size() > kLongestExpression) expression.front().code = 0;  // fails when it is run
  return expression;
}

bool fits_offset(Dwarf_Word offset) {
  return static_cast<std::int64_t>(offset) == static_cast<std::int32_t>(offset);
}

void add_register(UnwindRule& rule, Dwarf_Frame* frame, Register number,
                  const Architecture& architecture) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* first = nullptr;
  std::size_t count = 0;
  if (::dwarf_frame_register(frame, number, storage.data(), &first, &count) != 0) return;
  // No operations mean "unchanged" without a pointer, and "undefined" with one.
  if (count == 0) {
    rule.is_outermost |= number == rule.return_address && first != nullptr;
    return;
  }
  const Operations ops(first, count);
  const bool from_cfa = ops.front().atom == DW_OP_call_frame_cfa;
  if (from_cfa && count == 1) return rule.saved.push_back({number, 0});
  if (from_cfa && count == 2 && ops[1].atom == DW_OP_plus_uconst && fits_offset(ops[1].number)) {
    return rule.saved.push_back({number, static_cast<std::int32_t>(ops[1].number)});
  }
  const bool is_the_cfa = from_cfa && count == 2 && ops[1].atom == DW_OP_stack_value;
  if (number != architecture.stack_pointer || !is_the_cfa)
    rule.computed.push_back({number, to_expression(ops)});
}

std::optional<UnwindRule> decode(Dwarf_CFI* cfi, ElfAddress address,
                                 const Architecture& architecture) {
  Dwarf_Frame* found = nullptr;
  if (cfi == nullptr || ::dwarf_cfi_addrframe(cfi, raw(address), &found) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(found, &std::free);
  UnwindRule rule;
  const int column = ::dwarf_frame_info(found, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* cfa = nullptr;
  std::size_t count = 0;
  if (column < 0 || column >= kRegisterCount || ::dwarf_frame_cfa(found, &cfa, &count) != 0 ||
      count == 0)
    return std::nullopt;
  rule.return_address = static_cast<Register>(column);
  if (count == 1 && cfa->atom == DW_OP_bregx && cfa->number < kRegisterCount &&
      fits_offset(cfa->number2)) {
    rule.cfa_register = static_cast<Register>(cfa->number);
    rule.cfa_offset = static_cast<std::int32_t>(cfa->number2);
  } else {
    rule.cfa_expression = to_expression({cfa, count});
  }
  // A signal frame restores every register, and the interrupted code may need any of them.
  const RegisterSet wanted =
      architecture.callee_saved | bit_of(architecture.stack_pointer) | bit_of(rule.return_address);
  for (Register number = 0; number <= std::max(architecture.program_counter, rule.return_address);
       ++number) {
    if (rule.is_signal_frame || (wanted & bit_of(number)) != 0)
      add_register(rule, found, number, architecture);
  }
  return rule;
}

UnwindRule rule_at_function_entry(const Architecture& architecture) {
  UnwindRule rule{.cfa_register = architecture.stack_pointer,
                  .return_address = architecture.return_address};
  if (&architecture != &kArm64) {
    rule.cfa_offset = architecture.word_size;
    rule.saved = {{rule.return_address, -architecture.word_size}};
  }
  return rule;
}

// The stack pointer is at a siginfo and a ucontext, whose registers are x0 to x30, sp and pc.
UnwindRule arm64_signal_rule() {
  constexpr std::int32_t kRegistersOffset = 128 + 176 + 8;
  UnwindRule rule{.cfa_register = kArm64.stack_pointer,
                  .cfa_offset = kRegistersOffset,
                  .return_address = kArm64.program_counter,
                  .is_signal_frame = true};
  for (Register number = 0; number < kRegisterCount; ++number)
    rule.saved.push_back({number, 8 * number});
  return rule;
}

// The vdso's `mov x8, #__NR_rt_sigreturn; svc #0`, and the byte before it that a caller's is looked
// up by.
Range<ElfAddress> find_arm64_signal_return(const Section& text) {
  constexpr std::uint64_t kLargestVdso = 64 << 10;
  constexpr std::string_view kCode("\x68\x11\x80\xd2\x01\x00\x00\xd4", 8);
  const std::size_t at =
      text.header.sh_size <= kLargestVdso ? text.bytes().find(kCode) : std::string_view::npos;
  if (at == std::string_view::npos) return {};
  return {text.range().start + at - 1, text.range().start + at + kCode.size() + 1};
}

}  // namespace

std::unique_ptr<UnwindTable> UnwindTable::load(Fd file) {
  auto elf = ElfFile::open(std::move(file));
  for (const Architecture* architecture : {&kAmd64, &kI386, &kArm64}) {
    if (elf && elf->header().e_machine == architecture->elf_machine &&
        elf->is_64_bit() == (architecture->word_size == 8)) {
      return std::unique_ptr<UnwindTable>(new UnwindTable(std::move(*elf), *architecture));
    }
  }
  return nullptr;
}

UnwindTable::UnwindTable(ElfFile elf, const Architecture& architecture)
    : elf_(std::move(elf)), architecture_(architecture), segments_(elf_.segments()) {
  const std::vector<Section> sections = elf_.sections();
  // Without section headers, libdw reads from .eh_frame to the end of the file.
  std::uint64_t size =
      sections.empty() ? static_cast<std::uint64_t>(elf_.file().status().st_size) : 0;
  for (const Section& section : sections) {
    if (section.name.starts_with(".eh_frame"))
      size += std::min(section.header.sh_size, kLargestSection + 1);
    if (is_plt(section)) stubs_.push_back(section.range());
    if (section.name == ".text" && &architecture == &kArm64)
      signal_return_ = find_arm64_signal_return(section);
  }
  if (size <= kLargestSection) {
    eh_frame_.reset(::dwarf_getcfi_elf(elf_.handle()));
    section_bytes_ = size;
  }
  if (const auto section = elf_.section(".debug_frame")) open_debug_frame(*section);
  elf_.close_file();
}

void UnwindTable::open_debug_frame(Section section) {
  GElf_Chdr packed{};
  if (section.header.sh_size > kLargestSection) return;
  if (::gelf_getchdr(section.handle, &packed) != nullptr && packed.ch_size > kLargestSection)
    return;
  // libdw would read all the other debug sections too.
  for (Section other : elf_.sections()) {
    if (other.handle != section.handle && other.name.find("debug") != std::string_view::npos)
      other.hide();
  }
  section_bytes_ += std::max<std::size_t>(section.header.sh_size, packed.ch_size);
  debug_frame_.reset(::dwarf_begin_elf(elf_.handle(), DWARF_C_READ, nullptr));
}

void UnwindTable::forget_rules() {
  by_offset_.clear();
  by_offset_.rehash(0);
  rules_.clear();
}

std::size_t UnwindTable::bytes() const {
  constexpr std::size_t kBytesOfARule = 200;
  constexpr std::size_t kBytesOfAnAddress = 100;  // with libdw's own record of its function
  return section_bytes_ + rules_.size() * kBytesOfARule + by_offset_.size() * kBytesOfAnAddress;
}

const UnwindRule* UnwindTable::remember(FileOffset offset) {
  if (by_offset_.size() == kMostAddresses) forget_rules();
  const auto address = code_address(segments_, offset);
  auto rule = address ? rule_at(*address) : std::nullopt;
  return by_offset_[offset] = rule ? &*rules_.insert(std::move(*rule)).first : nullptr;
}

std::optional<UnwindRule> UnwindTable::rule_at(ElfAddress address) const {
  if (signal_return_.contains(address)) return arm64_signal_rule();
  if (auto rule = decode(eh_frame_.get(), address, architecture_)) return rule;
  if (auto rule = decode(::dwarf_getcfi(debug_frame_.get()), address, architecture_)) return rule;
  // lld writes no CFI for its stubs, nor does any linker for arm64.
  if (std::ranges::any_of(stubs_, [&](const auto& range) { return range.contains(address); })) {
    return rule_at_function_entry(architecture_);
  }
  // Nor has the dynamic loader any for its entry point, which nothing calls.
  const ElfAddress entry{elf_.header().e_entry};
  const bool is_entry_code = raw(entry) != 0 && address - entry < kEntryCodeSize &&
                             !decode(eh_frame_.get(), entry, architecture_);
  if (is_entry_code && eh_frame_) return UnwindRule{.is_outermost = true};
  return std::nullopt;
}

}  // namespace opsample
