#pragma once

#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/bpf/programs.h"
#include "daemon/sources/records.h"
#include "libsample/elf/unwind_table.h"

namespace opsample {

enum class ImageNumber : std::uint32_t {};  // from 1, and never used twice
enum class RuleNumber : std::uint16_t {};

// The form of a rule that the kernel can follow. Nothing if it needs an expression, or a register
// other than the stack pointer, the frame pointer and the link register.
std::optional<bpf::Rule> compile_rule(const UnwindRule& rule, const Architecture& architecture);

// Writes the caches that the BPF programs unwind by, while they are reading them. Each has a fixed
// size, and a new entry takes the place of the one that has been unused for longest among four.
class KernelTables {
 public:
  // Rules are added for this much code at a time.
  static constexpr std::uint64_t kBlockSize = 4096;

  explicit KernelTables(const BpfMaps& maps) : maps_(maps) {}

  static std::uint64_t place_of(ImageNumber image, FileOffset offset) {
    return std::uint64_t{raw(image)} << 32 | raw(offset);
  }
  static bool can_hold(FileOffset offset) { return raw(offset) >> 32 == 0; }

  // The rule that the BPF programs would find. Nothing if its line is not cached; bpf::kNoRule if
  // they have to leave that code to the daemon.
  std::optional<RuleNumber> rule_at(ImageNumber image, FileOffset offset) const;
  void add_block(ImageNumber image, FileOffset offset, const UnwindTable& table);
  // bpf::kNoRule if the table of rules is full.
  RuleNumber number_of(const bpf::Rule& rule);

  bool has(ProcessKey process) const { return find(maps_.processes, raw(process)) != nullptr; }
  // At most bpf::kMappingsInProcess, in order.
  void set_mappings(ProcessKey process, std::span<const bpf::CodeMapping> mappings,
                    const bpf::PythonRuntime& python = {});
  // Its samples come without stacks from now on.
  void ignore(ProcessKey process);
  void forget(ProcessKey process);

  void set_clock(MonotonicTime now);

 private:
  struct Row {
    std::uint32_t start;  // within the block
    RuleNumber rule;
  };

  template <class Entry>
  static Entry* find(std::span<Entry> cache, std::uint64_t key) {
    for (Entry& entry : ways_of(cache, key)) {
      if (entry.key == key) return &entry;
    }
    return nullptr;
  }
  template <class Entry>
  static std::span<Entry> ways_of(std::span<Entry> cache, std::uint64_t key) {
    return cache.subspan(bpf::first_way(key, static_cast<__u32>(cache.size())), bpf::kWays);
  }
  template <class Entry>
  static Entry& make_room(std::span<Entry> cache, std::uint64_t key);

  void add_line(std::uint64_t block, std::uint32_t start, unsigned shift,
                const std::vector<Row>& rows);
  void write_process(ProcessKey process, std::span<const bpf::CodeMapping> mappings,
                     const bpf::PythonRuntime& python, bool is_ignored);

  BpfMaps maps_;
  absl::flat_hash_map<std::string, RuleNumber> numbers_;  // by a rule's bytes
  std::uint32_t version_ = 0;
};

}  // namespace opsample
