#include "daemon/bpf/kernel_tables.h"

#include <algorithm>
#include <atomic>

namespace opsample {
namespace {

constexpr RuleNumber kAskTheDaemon{bpf::kNoRule};

// Changes an entry that BPF programs may be reading. `guard` is 0 during the write. A reader that
// finds the same non-zero guard before and after its reads has seen a consistent entry.
template <class Word, class Write>
void rewrite(Word& guard, Word value, Write write) {
  std::atomic_ref(guard).exchange(0);
  write();
  std::atomic_ref(guard).store(value, std::memory_order_release);
}

}  // namespace

std::optional<bpf::Rule> compile_rule(const UnwindRule& rule, const Architecture& architecture) {
  bpf::Rule compiled{};
  const auto set = [&](bool is_true, bpf::RuleFlag flag) {
    if (is_true) compiled.flags |= flag;
    return is_true;
  };
  set(rule.is_entered_by_return, bpf::kIsEnteredByReturn);
  if (set(rule.is_outermost, bpf::kIsOutermost)) return compiled;

  const auto is_followed = [&](Register number) {
    return number == architecture.stack_pointer || number == architecture.frame_pointer ||
           number == architecture.return_address || number == rule.return_address;
  };
  const bool from_frame_pointer =
      set(rule.cfa_register == architecture.frame_pointer, bpf::kCountsFromFramePointer);
  if (!rule.cfa_expression.empty() ||
      (!from_frame_pointer && rule.cfa_register != architecture.stack_pointer) ||
      std::ranges::any_of(rule.computed, is_followed, &UnwindRule::Computed::number)) {
    return std::nullopt;
  }
  compiled.cfa_offset = rule.cfa_offset;
  const auto save = [&](Register number, bpf::RuleFlag flag, __s32& slot) {
    slot = slot_of(rule, number).value_or(0);
    return set(slot_of(rule, number).has_value(), flag);
  };
  const bool has_link_register = architecture.return_address != architecture.program_counter;
  if (!save(rule.return_address, bpf::kSavesReturnAddress, compiled.return_slot) &&
      (!has_link_register || rule.return_address != architecture.return_address)) {
    return std::nullopt;
  }
  save(architecture.frame_pointer, bpf::kSavesFramePointer, compiled.frame_slot);
  if (save(architecture.stack_pointer, bpf::kSavesStackPointer, compiled.stack_slot) &&
      !rule.is_signal_frame) {
    return std::nullopt;
  }
  if (has_link_register && rule.is_signal_frame)
    save(architecture.return_address, bpf::kSavesLinkRegister, compiled.link_slot);
  set(rule.is_signal_frame, bpf::kIsSignalFrame);
  set(rule.keeps_frame_pointer, bpf::kKeepsFramePointer);
  set(rule.is_by_frame_pointer, bpf::kIsByFramePointer);
  set(rule.switches_stacks, bpf::kSwitchesStacks);
  set(rule.skips_caller, bpf::kSkipsCaller);
  set(keeps_frame_pointer(rule, architecture) && slot_of(rule, architecture.frame_pointer),
      bpf::kHasFrameRecord);
  return compiled;
}

// The slot that has the key, or else an empty one, or else the least recently used. The programs
// update `used` without a lock, which at worst evicts the wrong entry.
template <class Entry>
Entry& KernelTables::make_room(std::span<Entry> cache, std::uint64_t key) {
  if (Entry* same = find(cache, key)) return *same;
  const std::span<Entry> ways = ways_of(cache, key);
  return *std::ranges::min_element(
      ways, {}, [](const Entry& entry) { return std::pair(entry.key != 0, entry.used); });
}

void KernelTables::set_clock(MonotonicTime now) {
  maps_.control->clock = static_cast<__u32>(now.time_since_epoch() / std::chrono::seconds(1));
}

RuleNumber KernelTables::number_of(const bpf::Rule& rule) {
  const std::string_view bytes(reinterpret_cast<const char*>(&rule), sizeof rule);
  if (const auto known = numbers_.find(std::string(bytes)); known != numbers_.end())
    return known->second;
  const std::size_t number = bpf::kFirstRule + numbers_.size();
  if (number >= maps_.rules.size()) return kAskTheDaemon;
  maps_.rules[number] = rule;
  return numbers_[std::string(bytes)] = static_cast<RuleNumber>(number);
}

std::optional<RuleNumber> KernelTables::rule_at(ImageNumber image, FileOffset offset) const {
  const std::uint64_t place = place_of(image, offset);
  for (const unsigned shift : {unsigned{bpf::kLineShift}, unsigned{bpf::kFineLineShift}}) {
    const bpf::Line* line = find(maps_.lines, bpf::line_key(place, shift));
    if (line == nullptr) break;
    const auto limit = static_cast<__u32>(place % (1U << shift) << 16 | 0xffff);
    const auto rule = static_cast<RuleNumber>(*(std::ranges::upper_bound(line->rows, limit) - 1));
    if (raw(rule) != bpf::kSeeFineLines) return rule;
  }
  return std::nullopt;
}

// Lists the rules of the block around `offset` as rows, each of which holds until the next begins,
// and cuts that list into cache lines. Code that has no rule, or one that BPF can't follow, gets
// kAskTheDaemon.
void KernelTables::add_block(ImageNumber image, FileOffset offset, const UnwindTable& table) {
  const FileOffset block = offset - raw(offset) % kBlockSize;
  std::vector<Row> rows{{0, kAskTheDaemon}};
  const auto begin_row = [&](FileOffset start, RuleNumber rule) {
    if (rows.back().start == start - block) rows.pop_back();
    if (rows.empty() || rows.back().rule != rule)
      rows.push_back({static_cast<std::uint32_t>(start - block), rule});
  };
  table.for_each_rule({block, block + kBlockSize}, [&](Range<FileOffset> range, const auto& rule) {
    if (range.start - block < rows.back().start) return;  // forged segments may overlap
    const auto compiled = compile_rule(rule, table.architecture());
    begin_row(range.start, compiled ? number_of(*compiled) : kAskTheDaemon);
    begin_row(range.end, kAskTheDaemon);
  });
  for (std::uint32_t start = 0; start < kBlockSize; start += 1U << bpf::kLineShift)
    add_line(place_of(image, block), start, bpf::kLineShift, rows);
}

// NOLINTNEXTLINE(misc-no-recursion): once, for the fine lines
void KernelTables::add_line(std::uint64_t block, std::uint32_t start, unsigned shift,
                            const std::vector<Row>& rows) {
  const std::uint32_t end = start + (1U << shift);
  const auto first = std::ranges::upper_bound(rows, start, {}, &Row::start) - 1;
  std::span<const Row> own(first, std::ranges::lower_bound(rows, end, {}, &Row::start));
  const std::array<Row, 1> see_fine_lines{{{start, RuleNumber{bpf::kSeeFineLines}}}};
  if (own.size() > bpf::kRowsInLine && shift == bpf::kLineShift) {
    for (std::uint32_t part = start; part < end; part += 1U << bpf::kFineLineShift)
      add_line(block, part, bpf::kFineLineShift, rows);
    own = see_fine_lines;
  }
  const __u64 key = bpf::line_key(block + start, shift);
  if (find(maps_.lines, key) != nullptr) return;
  bpf::Line& line = make_room(maps_.lines, key);
  rewrite(line.key, key, [&] {
    line.used = maps_.control->clock;
    std::ranges::fill(line.rows, ~0U);
    for (std::size_t i = 0; i < std::min<std::size_t>(own.size(), bpf::kRowsInLine); ++i) {
      const bool is_cut = i + 1 == bpf::kRowsInLine && own.size() > bpf::kRowsInLine;
      line.rows[i] =
          (std::max(own[i].start, start) - start) << 16 | raw(is_cut ? kAskTheDaemon : own[i].rule);
    }
  });
}

void KernelTables::set_mappings(ProcessKey process, std::span<const bpf::CodeMapping> mappings,
                                const bpf::PythonRuntime& python) {
  write_process(process, mappings, python, false);
}

void KernelTables::ignore(ProcessKey process) { write_process(process, {}, {}, true); }

void KernelTables::forget(ProcessKey process) {
  if (auto* entry = find(maps_.processes, raw(process)))
    rewrite(entry->version, 0U, [&] { entry->key = 0; });
}

void KernelTables::write_process(ProcessKey process, std::span<const bpf::CodeMapping> mappings,
                                 const bpf::PythonRuntime& python, bool is_ignored) {
  bpf::ProcessMappings& entry = make_room(maps_.processes, raw(process));
  version_ = std::max(version_ + 1, 1U);
  rewrite(entry.version, version_, [&] {
    entry.is_ignored = is_ignored ? 1 : 0;
    entry.python = python;
    entry.key = raw(process);
    entry.used = maps_.control->clock;
    entry.count = static_cast<__u32>(std::min(mappings.size(), std::size(entry.mappings)));
    std::ranges::copy(mappings.first(entry.count), entry.mappings);
  });
}

}  // namespace opsample
