#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/pipeline.h"
#include "daemon/sources/live/event_rings.h"
#include "daemon/sources/live/kernel_layout.h"
#include "daemon/sources/live/live_images.h"
#include "daemon/sources/live/system_changes.h"

namespace opsample {

// The running system as a source of records. Nothing else in the daemon touches the kernel.
class LiveSource {
 public:
  // Opens the events. Throws if the kernel refuses them.
  LiveSource(const Settings& settings, const Launch& launch);

  const SamplingPlan& plan() const { return plan_; }
  ImageFiles& files() { return images_; }
  int fd() const { return rings_.fd(); }

  // Tells what was there before the events were: the kernel's layout and the running processes.
  void describe_system(Pipeline& pipeline);
  void start_sampling(Pipeline& pipeline);
  void stop_sampling() { rings_.set_sampling(false); }

  // Notes the modules that came or went. Returns whether a CPU came online, and a drain is due.
  bool take_system_changes(Pipeline& pipeline);
  // Opens the files that have been mapped, while their processes still live.
  void read_tracking(Pipeline& pipeline);
  // Whether a file has been mapped for the first time, which may not be there for long.
  bool take_new_files() { return images_.take_news(); }
  bool samples_are_piling_up() const { return rings_.samples_are_piling_up(); }
  // Reads every ring, and advances the pipeline to `horizon`, which must have passed. Returns
  // whether a commit is due.
  bool drain(Pipeline& pipeline, MonotonicTime horizon);
  void read_counts(Pipeline& pipeline);

 private:
  void complete(Record& record, Pipeline& pipeline);
  void tidy(Pipeline& pipeline);
  void follow_new_cpus(Pipeline& pipeline);
  void scan(Pipeline& pipeline, bool everything);
  void read_modules(Pipeline& pipeline);
  void name_cgroups(Pipeline& pipeline);

  SamplingPlan plan_;
  std::optional<KernelLayout> kernel_;
  SystemChanges changes_;
  std::set<Cpu> new_cpus_;
  bool awaits_exec_ = plan_.options.enable_on_exec;
  EventRings rings_;
  LiveImages images_;
  std::set<CgroupId> known_cgroups_;
  CgroupId last_cgroup_{};
  MonotonicTime tidied_ = monotonic_now();
  MonotonicTime modules_read_{};
};

}  // namespace opsample
