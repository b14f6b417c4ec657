#include "daemon/unwind/unwind_tables.h"

#include <algorithm>
#include <vector>

#include "daemon/images/safe_lookup.h"
#include "daemon/unwind/debug_file.h"

namespace opsample {

UnwindTables::Lookup UnwindTables::load(Slot& slot, const Mapping& mapping, Tid mapped_by) {
  if (!slot.loading) {
    if (now_ < slot.next_try) return {nullptr, slot.why_missing};
    slot.loading = files_.read(
        mapping, mapped_by, Urgency::kUrgent, [path = mapping.image->row.path](Fd file) {
          const auto find_debug_file = [&](const ElfFile& image) {
            return find_file_with_debug_frame(image, path);
          };
          const bool had_file = static_cast<bool>(file);
          return Loaded{unless_reading_fails(
                            [&] { return UnwindTable::load(std::move(file), find_debug_file); }),
                        had_file};
        });
  }
  const bool is_settled = slot.loading->is_settled();
  Loaded* loaded = slot.loading->get();
  if (loaded == nullptr)
    return {nullptr, StackEnding::kUnreadable, is_settled ? nullptr : &*slot.loading};

  const bool lacks_its_file = !loaded->had_file && mapping.image->row.kind == ImageKind::kElf;
  slot.table = std::move(loaded->table);
  slot.why_missing = lacks_its_file ? StackEnding::kUnreadable : StackEnding::kNoUnwindInfo;
  slot.next_try = lacks_its_file ? now_ + kTryAgainAfter : MonotonicTime::max();
  slot.loading.reset();
  if (slot.table) bytes_ += slot.table->bytes();
  if (bytes_ > budget_) fit_budget();
  return slot.table ? Lookup{slot.table.get()} : Lookup{nullptr, slot.why_missing};
}

// An idle table loses only its decoded rules. Its raw sections are kept for as long as the image
// exists, since the file may have been deleted by the time they are needed again.
void UnwindTables::tidy(MonotonicTime now) {
  now_ = now;
  slots_.forget_gone();
  slots_.for_each([&](const Slot& slot) {
    if (slot.table && slot.used + kKeepUnused < now) slot.table->forget_rules();
  });
  fit_budget();
}

// Evicts tables until they fit: the least recently used first, and among equals the largest.
void UnwindTables::fit_budget() {
  std::vector<Slot*> full;
  bytes_ = 0;
  slots_.for_each([&](Slot& slot) {
    if (!slot.table) return;
    bytes_ += slot.table->bytes();
    full.push_back(&slot);
  });
  if (bytes_ <= budget_) return;
  std::ranges::sort(full, {}, [&](const Slot* slot) {
    return std::pair(now_ - slot->used, slot->table->bytes());
  });
  for (; bytes_ > budget_; full.pop_back()) {
    Slot& slot = *full.back();
    bytes_ -= slot.table->bytes();
    slot.table.reset();
    slot.why_missing = StackEnding::kNoRoom;
    // Without a delay, a table that is in use could be reloaded and evicted for every sample.
    slot.next_try = slot.used + kTryAgainAfter;
  }
}

}  // namespace opsample
