#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "daemon/sources/record_sink.h"
#include "daemon/track/tasks.h"

namespace opsample {

// Replays the fork, exec, mmap and exit records in order of time. So when a sample is processed, it
// knows which threads existed at that moment and what they had mapped, and can turn an address into
// an image and an offset.
class ProcessTracker {
 public:
  explicit ProcessTracker(TrackingRules rules);

  // Ignores the records that are not about processes. It may move from the record's mappings.
  void track(Record& record);

  // Null for a thread outside the tree that is followed.
  Thread* thread_of(const Sample& sample, MonotonicTime time);
  // Whether such a thread may be inside it all the same, since the record of its fork was lost.
  bool may_have_missed_forks() const { return may_have_missed_forks_; }
  // Null if it is not known; or, for the second, if it has exited.
  Thread* find(Tid tid) {
    const auto found = threads_.find(tid);
    return found == threads_.end() ? nullptr : &found->second;
  }
  Thread* find_living(Tid tid) {
    Thread* thread = find(tid);
    return thread != nullptr && !thread->exited ? thread : nullptr;
  }

  std::shared_ptr<Process> find_process(Pid pid) const {
    const auto found = processes_.find(pid);
    return found == processes_.end() ? nullptr : found->second;
  }

  // The processes whose command line has become known since the last call.
  std::vector<std::shared_ptr<Process>> take_described() { return std::exchange(described_, {}); }

  CodeLocation locate(const Process& process, CpuMode mode, RuntimeAddress address) const;

  // A thread is still sampled for a while after its exit record, so it is forgotten only later.
  void forget_exited(MonotonicTime now);

 private:
  void apply(Mapped& mapped, MonotonicTime time);
  void apply(Renamed& renamed, MonotonicTime time);
  void apply(const Forked& forked, MonotonicTime time);
  void apply(const Exited& exited, MonotonicTime time);
  void apply(Found& found, MonotonicTime time);
  void apply(const ImagesAnswered& answered, MonotonicTime time);
  void apply(CommandRead& read, MonotonicTime time);
  void apply(const MappingsLost& lost, MonotonicTime time);
  void apply(const ScanBegan& began, MonotonicTime time);
  void apply(CgroupNamed& named, MonotonicTime time);
  void apply(const CgroupJoined& joined, MonotonicTime time);

  bool follows(Pid pid) const { return !rules_.tree_root || processes_.contains(pid); }
  bool is_idle(const Sample& sample) const;
  Thread& thread(Pid pid, Tid tid);
  void begin_process(Process process);
  void end_process(Pid pid);
  void mark_exited(Tid key, MonotonicTime time);
  void update_cgroup(Thread& thread, CgroupId id) const;

  TrackingRules rules_;
  absl::flat_hash_map<Pid, std::shared_ptr<Process>> processes_;
  absl::node_hash_map<Tid, Thread> threads_;
  std::deque<std::pair<MonotonicTime, Tid>> exits_;
  absl::flat_hash_map<CgroupId, std::string> cgroups_;
  std::vector<std::shared_ptr<Process>> described_;
  bool may_have_missed_forks_ = false;
  AddressSpace kernel_;
  Mapping core_kernel_;

  Thread idle_;
  Thread pid_zero_;
  Thread reaped_;
  Mapping unmapped_;
  Mapping unmapped_after_loss_;
  Mapping inherited_anonymous_;
  Mapping guest_;
};

}  // namespace opsample
