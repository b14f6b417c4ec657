#pragma once

#include <map>
#include <span>

#include <absl/container/flat_hash_map.h>

#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

// Replaces neighbouring slices by one with less detail. It blanks the parts of each count's key
// that the level gives up, and adds up the rows that become equal. Exited threads are folded into a
// stand-in for their program. The slices must already be in the totals, which are kept by process
// and so are adjusted to match.
class SliceMerger {
 public:
  explicit SliceMerger(const Database& database) : database_(database) {}

  // Makes one slice of neighbours in one run. It takes the first one's id. Returns it and how many
  // counts it has. The caller holds a transaction, and drops this object if that fails.
  std::pair<SliceRow, std::size_t> merge(std::span<const SliceRow> slices, SliceDetail detail,
                                         const LivingRows& living);

 private:
  struct Owner {
    ThreadId thread;
    ProcessId process;
  };

  struct Folding {
    Owner from;
    Owner to;
  };

  Folding folding_of(ThreadId id, SliceDetail detail, const LivingRows& living);
  Owner stand_in_for(const ThreadRow& thread, ProcessRow process);
  void merge_running_times(const SliceRow& merged, SliceId last, const LivingRows& living);
  // Returns how many rows are left.
  std::size_t merge_operations(const SliceRow& merged, SliceId last, const LivingRows& living,
                               std::map<EventId, std::uint64_t>& dropped);
  void merge_losses(const SliceRow& merged, SliceId last,
                    const std::map<EventId, std::uint64_t>& dropped) const;
  void move_totals(
      const absl::flat_hash_map<std::tuple<EventId, ProcessId, FrameId>, Cost>& changes) const;

  const Database& database_;
  absl::flat_hash_map<ThreadId, Folding> foldings_;
  std::map<std::tuple<RunId, ImageId, std::string, std::string>, Owner> stand_ins_;
};

}  // namespace opsample
