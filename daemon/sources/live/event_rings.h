#pragma once

#include <climits>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "daemon/bpf/kernel_operations.h"
#include "daemon/bpf/kernel_waits.h"
#include "daemon/bpf/message_decoder.h"
#include "daemon/sources/live/sampling_plan.h"
#include "daemon/sources/perf/perf_decoder.h"
#include "daemon/sources/perf/ring.h"
#include "daemon/sources/perf/ring_relay.h"
#include "libsample/base/mapping.h"

namespace opsample {

// The open events. Each CPU has a ring for each sampled event, so that a loss has a known event,
// and one more for the records that track processes.
class EventRings {
 public:
  using Consume = std::function<void(Record&&)>;

  // Tracking is on from here; sampling is off. Adds to the plan's notices.
  explicit EventRings(SamplingPlan& plan);

  // Readable when there is a tracking record, or a ring of samples is half full.
  int fd() const { return poller_.get(); }
  // Makes fd() readable when this is.
  void also_watch(int fd) const;
  void align_with(MonotonicTime first_slice) {
    if (operations_) operations_->align_with(first_slice);
  }
  void set_sampling(bool on);
  // For a command whose own events are enabled by enable_on_exec. This turns on the others: the BPF
  // programs, and the wake-up events of whole CPUs.
  void start_with_exec();
  // Per-CPU events stay stopped once their CPU has been offline, so they are opened again. With
  // per-task events, that applies only to the BPF programs' rings. Read the CPU's rings and counts
  // first.
  void reopen(Cpu cpu);

  // Returns the time from which tracking records may have been lost, if any were.
  std::optional<MonotonicTime> drain_tracking(const Consume& consume);
  bool samples_are_piling_up() const;
  // Stacks point into the rings, so that they can be unwound without a copy, until the release.
  void read_samples(const Consume& consume);
  void release_samples();
  // Reports the kernel's counts, and the losses that it has not yet written a record of.
  void read_counts(MonotonicTime time, const Consume& consume);

 private:
  static constexpr std::size_t kLongestRecord = 64 << 10;
  static constexpr std::size_t kLongestTrackingRecord = PATH_MAX + 128;

  enum class Role {
    kTracking,
    kSampling,
    kSwitches,
    kWaitStacks,
    kWakings,
    kBareSampling,  // a second timer without stack copies, for rates too high to copy them all
    // What the BPF programs send.
    kBpfStacks,
    kBpfWaitStacks,
    kBpfSwitches,
    kBpfCalls,
    kBpfSums,
  };

  struct Stream {
    Role role;
    PerfDecoder decoder;
    EventIndex event;
    Cpu cpu;
    std::vector<Fd> events{};  // one for each attached thread; all write to the first's ring
    std::map<std::optional<Tid>, int> event_of_thread{};
    MemoryMapping memory{};
    std::shared_ptr<RelayedRing> relayed{};  // takes over the memory of a ring that is too small
    std::optional<Ring> ring{};
    std::optional<MessageDecoder> messages{};
    bool sheds_stacks = false;  // its samples are those whose user stacks were not taken
    std::uint64_t weight = 0;   // of each sample, if that is not its period

    MonotonicTime last_record{};
    bool was_nearly_full = false;
    bool may_owe_loss = false;  // it was nearly full, so a PERF_RECORD_LOST may be still to come
    Counted reported{};
    std::uint64_t lost_in_records = 0;
    std::uint64_t lost_reported = 0;
    std::uint64_t skipped = 0;  // counted as lost by the kernel though the ring had room

    // The part of `total` that has not been reported yet.
    std::uint64_t newly_lost(std::uint64_t total);
  };
  struct Target {
    std::optional<Tid> thread;
    bool is_sampled;
    bool with_children;

    bool operator==(const Target&) const = default;
  };

  void open_all();
  void prepare_tracing();
  std::vector<Target> list_targets() const;
  void open_on(Cpu cpu, const std::vector<Target>& targets);
  void open_sampling(std::size_t index, const EventCode& code, Cpu cpu,
                     const std::vector<Target>& targets);
  void open_bpf_rings(Cpu cpu);
  void open_wait_streams(Cpu cpu, const std::vector<Target>& targets);
  // Null if the CPU is offline, or the targets have exited.
  Stream* add_stream(Role role, const perf_event_attr& attr, std::size_t event, Cpu cpu,
                     const std::vector<Target>& targets);
  int leader_of(std::size_t event, Cpu cpu, std::optional<Tid> thread) const;

  std::size_t wanted_size(Role role, EventIndex event) const;
  std::size_t allowed_size(Role role, EventIndex event) const;
  // How much of a ring is filled when the daemon wants to read it early.
  static std::size_t pile_size(Role role, std::size_t capacity);
  // N, if there is room to copy the stack of only one in N of the event's samples.
  std::uint64_t copy_stride(std::size_t index) const;
  bool needs_relay() const;
  void warn_of_shed_stacks() const;
  void warn_of_small_rings() const;
  // These two take the streams that have no ring yet.
  void map_rings();
  void connect_rings();
  bool try_to_map();
  void hand_over(Stream& stream, RingRelay& relay) const;
  void connect(Stream& stream);

  void read_stream(Stream& stream, const Consume& consume);
  Counted read_count(const Stream& stream, std::uint64_t& lost) const;

  SamplingPlan& plan_;
  bool is_sampling_ = false;
  std::vector<Stream> tracking_;
  std::vector<Stream> sampling_;
  unsigned halvings_ = 0;  // of the sample rings, to fit the limit on locked memory
  Fd poller_;
  std::optional<RingRelay> relay_;
  std::optional<KernelWaits> kernel_waits_;
  std::optional<KernelOperations> operations_;
};

}  // namespace opsample
