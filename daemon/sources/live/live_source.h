#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/sources/heap/heap_source.h"
#include "daemon/sources/live/event_rings.h"
#include "daemon/sources/live/kernel_layout.h"
#include "daemon/sources/live/system_changes.h"
#include "daemon/sources/live/tracking_queue.h"
#include "libsample/base/owner_thread.h"

namespace opsample {

// The running system as a source of records. None of its methods waits for a file system.
class LiveSource {
 public:
  // Opens the events. Throws if the kernel refuses them.
  LiveSource(const Settings& settings, const Launch& launch, Openers& openers);

  const SamplingPlan& plan() const { return plan_; }
  ImageFiles& files() { return images_; }
  // Readable when there is something to do.
  int fd() const { return rings_.fd(); }

  // Tells what was there before the events were: the kernel's layout and the running processes.
  void describe_system(RecordSink& sink);
  void align_with(MonotonicTime first_slice) { rings_.align_with(first_slice); }
  void start_sampling();
  void stop_sampling() { rings_.set_sampling(false); }

  // Notes the modules that came or went. Returns whether a CPU came online, and a drain is due.
  bool take_system_changes(RecordSink& sink);
  // Has the files that have been mapped opened, while their processes still live.
  void read_tracking(RecordSink& sink);
  bool is_scanning() const { return tracking_.is_scanning(); }
  bool is_waiting_for_files() const { return !tracking_.is_empty(); }
  // Whether a file has been mapped for the first time, which may not be there for long.
  bool take_new_files() { return images_.files()->take_news(); }
  bool samples_are_piling_up() const {
    return rings_.samples_are_piling_up() || (heap_ && !is_heap_held_ && heap_->is_piling_up());
  }
  const std::optional<HeapSource>& heap() const { return heap_; }
  // Leaves allocations in their processes' rings, where with --heap=1 none are lost.
  void hold_heap(bool is_held) { is_heap_held_ = is_held; }

  // Reads every ring. Returns the time, `horizon` or earlier, up to which all records have been
  // told. The stacks of samples point into the rings until release_rings().
  MonotonicTime read_rings(RecordSink& sink, MonotonicTime horizon);
  void release_rings(RecordSink& sink);
  void read_counts(RecordSink& sink);

 private:
  void tidy(RecordSink& sink);
  void follow_new_cpus(RecordSink& sink);
  void read_modules(RecordSink& sink);
  void name_cgroups(RecordSink& sink);

  OwnerThread owner_;
  SamplingPlan plan_;
  std::optional<KernelLayout> kernel_;
  SystemChanges changes_;
  std::set<Cpu> new_cpus_;
  bool awaits_exec_ = plan_.options.enable_on_exec;
  EventRings rings_;
  LiveImages images_;
  TrackingQueue tracking_;
  std::optional<HeapSource> heap_;
  bool is_heap_held_ = false;
  std::set<CgroupId> known_cgroups_;
  CgroupId last_cgroup_{};
  bool has_unnamed_cgroup_ = false;
  MonotonicTime tidied_ = monotonic_now();
  MonotonicTime modules_read_{};
};

}  // namespace opsample
