#pragma once

#include <algorithm>
#include <bitset>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/types.h"

namespace opsample {

// A set of a table's row ids. Those are mostly consecutive, so it keeps a bit for each in small
// blocks, and millions of them stay in the processor's cache.
template <class Id>
class IdSet {
 public:
  struct Run {
    Id first;
    Id last;
  };

  void insert(Id id) { blocks_[block_of(id)].set(bit_of(id)); }

  void erase(Id id) {
    const auto block = blocks_.find(block_of(id));
    if (block != blocks_.end() && block->second.reset(bit_of(id)).none()) blocks_.erase(block);
  }

  bool contains(Id id) const {
    const auto block = blocks_.find(block_of(id));
    return block != blocks_.end() && block->second.test(bit_of(id));
  }

  bool empty() const { return blocks_.empty(); }

  // The ids as runs of neighbours, the highest first. No run is longer than a block.
  std::vector<Run> runs_downwards() const {
    std::vector<Run> runs;
    for (const auto& [block, bits] : blocks_) {
      for (std::size_t bit = 0; bit < kBlockSize; ++bit) {
        if (!bits.test(bit)) continue;
        const Id id{block * std::int64_t{kBlockSize} + static_cast<std::int64_t>(bit)};
        if (bit == 0 || !bits.test(bit - 1)) runs.push_back({id, id});
        runs.back().last = id;
      }
    }
    std::ranges::sort(runs, std::greater{}, &Run::first);
    return runs;
  }

 private:
  static constexpr int kBlockBits = 9;
  static constexpr std::size_t kBlockSize = 1 << kBlockBits;

  // Ageing makes negative ids, for which this rounds down too.
  static std::int64_t block_of(Id id) { return raw(id) >> kBlockBits; }
  static std::size_t bit_of(Id id) { return static_cast<std::size_t>(raw(id)) % kBlockSize; }

  absl::flat_hash_map<std::int64_t, std::bitset<kBlockSize>> blocks_;
};

}  // namespace opsample
