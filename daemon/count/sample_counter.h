#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/numeric/int128.h>

#include "daemon/images/per_image.h"
#include "daemon/sources/record_sink.h"
#include "daemon/track/tasks.h"
#include "libsample/control/messages.h"
#include "libsample/store/unused_rows.h"

namespace opsample {

template <class Hash>
Hash AbslHashValue(Hash hash, const CountKey& key) {
  return Hash::combine(std::move(hash), key.event, key.thread, key.state, key.cpu, key.frame,
                       key.stack);
}

template <class Hash>
Hash AbslHashValue(Hash hash, const OperationKey& key) {
  return Hash::combine(std::move(hash), key.thread, key.name, key.target, key.outcome, key.bucket);
}

struct RunTotals {
  std::vector<Cost> by_event;  // without idle time
  std::vector<std::uint64_t> lost_by_event;
  std::vector<Nanoseconds> throttled_by_event;
  std::uint64_t idle = 0;
  std::uint64_t lost = 0;
  std::uint64_t waits = 0;
  UnwinderShares unwound{};
};

// An image that has had its first sample of a run.
struct SampledImage {
  ImageId id;
  Mapping mapping;
  Tid mapped_by;
};

// How far the store is behind, and so what is given up.
enum class Backlog {
  kNone,
  kWiderSlices,
  kNoStacks,
  kNoRows,  // samples are counted as lost
};

// Sums samples within a slice of time, and makes the session's rows for whatever they touch.
// Threads, images, frames and stacks get an id and a row when they are first seen, and the ids are
// cached here, so counting never reads the database. Stacks are stored as a tree, in which a row is
// one frame and points to its caller's row.
class SampleCounter {
 public:
  SampleCounter(RunDescription description, LastIds last_ids);

  void add(const Sample& sample, Thread& thread, CodeLocation place, const CallChain* chain);
  // The key is valid until the slice ends.
  CountKey key_of(EventIndex event, Thread& thread, Cpu cpu, CodeLocation place,
                  const CallChain* chain);
  void add(const CountKey& key, Cost cost) { counts_[key] += cost; }
  void add_wait(CountKey key, ThreadState state, Cost cost);
  void add_running_time(Thread& thread, Nanoseconds time);
  void add(const Lost& lost);
  void add(const Counted& counted);
  // For the open slice.
  void add(const std::vector<HeapChangeRow>& changes);
  void add(const HeapSpanRow& span) { batch_.heap_spans.push_back(span); }
  void add(const OperationKey& key, const OperationCost& cost) { operations_[key] += cost; }
  TargetId add_target(TargetKind kind, const std::string& name);
  // The id that it will have, if anything is counted in it.
  SliceId open_slice() const { return SliceId{raw(last_.slice) + 1}; }
  EventId id_of(EventIndex event) const { return description_.events.at(raw(event)).id; }

  // Rewrites the frame rows of `from` to point to `to`, which moves all that has been counted
  // there. Nothing more may be counted at `from`.
  void move_frame(CodeLocation from, CodeLocation to);
  // Brings its row up to date, if it has one.
  void update(Process& process);

  void set_backlog(Backlog backlog) { backlog_ = backlog; }
  Backlog backlog() const { return backlog_; }

  // Ends a slice. `was_sampling` says whether its length counts as sampled time.
  void close_slice(WallTime start, WallTime end, bool was_sampling);
  // The rows that are complete. The counts of the open slice are not among them.
  Batch take_batch() { return std::exchange(batch_, {}); }
  std::vector<SampledImage> take_new_images() { return std::exchange(new_images_, {}); }
  LivingRows living();
  // Drops the cached ids of rows that are about to be deleted. If the same frame or stack is
  // sampled again, it gets a new row.
  void forget(const UnusedRows& unused);

  // From here on, no row refers to an earlier one: the store is about to be emptied.
  void begin_run();

  std::int64_t cpus() const { return description_.run.cpus; }
  const RunTotals& totals() const { return totals_; }
  // The events and the totals; the rest is for the caller to fill in.
  Status status() const;

 private:
  struct StoredImage {
    StoredAs<ImageId> stored;
    bool has_frames = false;
  };
  // By parent and place. A root has no parent and no image, and its ending for an offset.
  using StackKey = std::tuple<StackId, ImageId, FileOffset>;
  using StackPath = std::vector<std::pair<StackKey, StackId>>;  // from the root

  template <class Id>
  bool is_stored(const StoredAs<Id>& stored) const {
    return stored.run == description_.run.id;
  }
  template <class Id>
  using Lives = std::vector<std::weak_ptr<const Id>>;
  template <class Id>
  Id store(StoredAs<Id>& stored, Id& last) {
    const Id id = next_id(last);
    stored = {description_.run.id, id, std::make_shared<const Id>(id)};
    std::get<Lives<Id>>(lives_).push_back(stored.life);
    return stored.id;
  }

  ThreadId thread_id(Thread& thread);
  void store_process(Process& process);
  StoredImage& stored_image(const ImagePtr& image);
  void add_frame_row(FrameId id, CodeLocation place, Tid tid);
  FrameId frame_id(CodeLocation place, Tid tid);
  StackId stack_id(const CallChain& chain, Tid tid, Cpu cpu);
  StackId find_in_tree(const CallChain& chain, Tid tid, Cpu cpu);
  void forget_stacks();
  bool is_discarding() const { return backlog_ == Backlog::kNoRows; }

  RunDescription description_;
  LastIds last_;
  PerImage<StoredImage> images_;
  std::vector<SampledImage> new_images_;
  Backlog backlog_ = Backlog::kNone;
  RunTotals totals_;
  Batch batch_;
  std::tuple<Lives<ThreadId>, Lives<ProcessId>, Lives<ImageId>> lives_;
  absl::flat_hash_map<std::pair<ImageId, FileOffset>, FrameId> frames_;
  absl::flat_hash_map<std::pair<ImageId, FileOffset>, std::vector<FrameId>> moved_frames_;
  absl::flat_hash_map<StackKey, StackId> stacks_;
  // By a hash of the whole stack. Going through `stacks_` may miss the CPU's cache at each frame;
  // this finds a known stack in one lookup.
  absl::flat_hash_map<absl::uint128, StackId> whole_stacks_;
  absl::uint128 seed_;
  // A CPU's next stack mostly begins as its last one did, and that part need not be looked up.
  absl::flat_hash_map<Cpu, StackPath> last_stacks_;
  absl::flat_hash_map<CountKey, Cost> counts_;
  std::map<ThreadId, Nanoseconds> running_;
  std::vector<HeapChangeRow> heap_changes_;
  absl::flat_hash_map<OperationKey, OperationCost> operations_;
  std::map<std::tuple<EventId, Cpu, LossCause>, LossRow> losses_;
};

}  // namespace opsample
