#include "libsample/elf/unwind_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "libsample/elf/go_rules.h"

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

std::optional<RuleRun> decode(Dwarf_CFI* cfi, ElfAddress address,
                              const Architecture& architecture) {
  Dwarf_Frame* found = nullptr;
  if (cfi == nullptr || ::dwarf_cfi_addrframe(cfi, raw(address), &found) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(found, &std::free);
  UnwindRule rule;
  Dwarf_Addr end = 0;  // libdw's start is stale after DW_CFA_restore_state, but its end is right
  const int column = ::dwarf_frame_info(found, nullptr, &end, &rule.is_signal_frame);
  rule.is_entered_by_return = rule.is_signal_frame;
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
  return RuleRun{std::move(rule), std::max(ElfAddress{end}, address + 1)};
}

// libdw finds the search table only if its section comes before .eh_frame. Without it, it reads up
// to the first terminator, which BOLT leaves between its new rules and the old ones.
void put_search_table_first(const ElfFile& elf) {
  auto table = elf.section(".eh_frame_hdr");
  auto frames = elf.section(".eh_frame");
  if (!table || !frames || ::elf_ndxscn(table->handle) < ::elf_ndxscn(frames->handle)) return;
  ::gelf_update_shdr(table->handle, &frames->header);
  ::gelf_update_shdr(frames->handle, &table->header);
}

}  // namespace

std::unique_ptr<UnwindTable> UnwindTable::load(Fd file, const FindDebugFile& find_debug_file) {
  auto elf = ElfFile::open(std::move(file));
  for (const Architecture* architecture : {&kAmd64, &kI386, &kArm64}) {
    if (elf && elf->header().e_machine == architecture->elf_machine &&
        elf->is_64_bit() == (architecture->word_size == 8)) {
      return std::unique_ptr<UnwindTable>(
          new UnwindTable(std::move(*elf), *architecture, find_debug_file));
    }
  }
  return nullptr;
}

UnwindTable::UnwindTable(ElfFile elf, const Architecture& architecture,
                         const FindDebugFile& find_debug_file)
    : elf_(std::move(elf)), architecture_(architecture), segments_(elf_.segments()) {
  put_search_table_first(elf_);
  go_ = GoTable::load(elf_);
  const std::vector<Section> sections = elf_.sections();
  // Without section headers, libdw reads from .eh_frame to the end of the file.
  std::uint64_t size =
      sections.empty() ? static_cast<std::uint64_t>(elf_.file().status().st_size) : 0;
  for (const Section& section : sections) {
    if (section.name.starts_with(".eh_frame"))
      size += std::min(section.header.sh_size, kLargestSection + 1);
  }
  if (size <= kLargestSection) {
    eh_frame_.reset(::dwarf_getcfi_elf(elf_.handle()));
    section_bytes_ = size;
    known_code_ = find_known_code(elf_, architecture);
  }
  if (go_) {
    section_bytes_ += go_->bytes();
  } else if (elf_.section(".debug_frame")) {
    open_debug_frame(elf_);
  } else if (find_debug_file) {
    debug_file_ = find_debug_file(elf_);
    if (debug_file_) open_debug_frame(*debug_file_);
    if (debug_file_) debug_file_->close_file();
    if (!debug_frame_) debug_file_.reset();
  }
  elf_.close_file();
}

void UnwindTable::open_debug_frame(const ElfFile& elf) {
  const auto found = elf.section(".debug_frame");
  if (!found) return;
  const Section& section = *found;
  GElf_Chdr packed{};
  if (section.header.sh_size > kLargestSection) return;
  if (::gelf_getchdr(section.handle, &packed) != nullptr && packed.ch_size > kLargestSection)
    return;
  // libdw would read all the other debug sections too.
  for (Section other : elf.sections()) {
    if (other.handle != section.handle && other.name.find("debug") != std::string_view::npos)
      other.hide();
  }
  section_bytes_ += std::max<std::size_t>(section.header.sh_size, packed.ch_size);
  debug_frame_.reset(::dwarf_begin_elf(elf.handle(), DWARF_C_READ, nullptr));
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
  auto run = address ? rule_at(*address) : std::nullopt;
  return by_offset_[offset] = run ? &*rules_.insert(std::move(run->rule)).first : nullptr;
}

void UnwindTable::for_each_rule(
    Range<FileOffset> range,
    const std::function<void(Range<FileOffset>, const UnwindRule&)>& visit) const {
  constexpr std::uint64_t kFunctionAlignment = 16;
  for (const Segment& segment : segments_) {
    if (!segment.executable) continue;
    const FileOffset last = std::min(range.end, segment.in_file.end);
    for (FileOffset next = std::max(range.start, segment.in_file.start); next < last;) {
      const ElfAddress address = segment.address + (next - segment.in_file.start);
      const auto run = rule_at(address);
      std::uint64_t size =
          run ? run->end - address : kFunctionAlignment - raw(address) % kFunctionAlignment;
      // Assembly may start a rule anywhere, as clone does for the new thread.
      if (!run && rule_at(address + (size - 1))) size = 1;
      const FileOffset end = next + std::clamp<std::uint64_t>(size, 1, last - next);
      if (run) visit({next, end}, run->rule);
      next = end;
    }
  }
}

std::optional<RuleRun> UnwindTable::rule_at(ElfAddress address) const {
  if (go_ && go_->function_at(address)) return go_rule_at(*go_, architecture_, address);
  std::optional<RuleRun> run = rule_by_cfi(address);
  for (const KnownCode& code : known_code_) {
    if (code.range.contains(address) && code.overrides_cfi)
      return RuleRun{code.rule, code.range.end};
    // CFI may start again anywhere in a stub.
    if (code.range.contains(address) && !run)
      run = {code.rule, code.rule.is_by_frame_pointer ? code.range.end : address + 1};
    if (run && code.overrides_cfi && code.range.start > address)
      run->end = std::min(run->end, code.range.start);
  }
  // The dynamic loader has no CFI for its entry point, which nothing calls.
  const ElfAddress entry{elf_.header().e_entry};
  if (!run && eh_frame_ && raw(entry) != 0 && address - entry < kEntryCodeSize &&
      !decode(eh_frame_.get(), entry, architecture_)) {
    return RuleRun{{.is_outermost = true}, address + 1};
  }
  return run;
}

std::optional<RuleRun> UnwindTable::rule_by_cfi(ElfAddress address) const {
  auto run = decode(eh_frame_.get(), address, architecture_);
  return run ? run : decode(::dwarf_getcfi(debug_frame_.get()), address, architecture_);
}

}  // namespace opsample
