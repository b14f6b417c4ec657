#pragma once

#include <memory>
#include <optional>

#include "daemon/images/image_files.h"
#include "daemon/images/per_image.h"
#include "libsample/elf/unwind_table.h"

namespace opsample {

// A cache of each image's unwind table. Tables are loaded on the opener threads, so a lookup never
// blocks: it returns the table, or why there is none. Decoded rules are dropped when a table has
// been idle, and whole tables when the memory budget is exceeded. A table that was dropped, or
// whose file was missing, is loaded again after a while.
class UnwindTables {
 public:
  static constexpr auto kKeepUnused = std::chrono::minutes(5);
  static constexpr auto kTryAgainAfter = std::chrono::seconds(10);
  static constexpr std::size_t kUsualBudget = 256 << 20;

  // Its pointers are valid until the next call.
  struct Lookup {
    UnwindTable* table = nullptr;
    StackEnding why_no_rule = StackEnding::kNoUnwindInfo;
    const Question* awaited = nullptr;  // the table is on its way, and worth waiting for
  };

  explicit UnwindTables(ImageFiles& files, std::size_t budget = kUsualBudget)
      : files_(files), budget_(budget) {}

  Lookup of(const Mapping& mapping, Tid mapped_by) {
    Slot& slot = slots_[mapping.image];
    slot.used = now_;
    return slot.table ? Lookup{slot.table.get()} : load(slot, mapping, mapped_by);
  }

  void tidy(MonotonicTime now);

 private:
  struct Loaded {
    std::unique_ptr<UnwindTable> table;
    bool had_file;
  };
  struct Slot {
    std::unique_ptr<UnwindTable> table;
    std::optional<Answer<Loaded>> loading;
    StackEnding why_missing = StackEnding::kNoUnwindInfo;
    MonotonicTime next_try{};
    MonotonicTime used{};
  };

  Lookup load(Slot& slot, const Mapping& mapping, Tid mapped_by);
  void fit_budget();

  ImageFiles& files_;
  std::size_t budget_;
  std::size_t bytes_ = 0;  // without the rules that were decoded since the last count
  MonotonicTime now_{};
  PerImage<Slot> slots_;
};

}  // namespace opsample
