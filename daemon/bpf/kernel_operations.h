#pragma once

#include <map>
#include <vector>

#include "daemon/bpf/call_table.h"
#include "daemon/bpf/message_decoder.h"
#include "daemon/bpf/programs.h"

namespace opsample {

// The daemon's side of the programs that count system calls and disk requests. It turns their sums
// and their messages into records, in which each operation is told exactly once.
class KernelOperations {
 public:
  using Consume = MessageDecoder::Consume;

  // The event of disk requests comes after that of the calls.
  KernelOperations(BpfPrograms& programs, std::string_view machine, EventIndex calls,
                   Nanoseconds between_stacks);

  // Slices of time must end at multiples of bpf::kWindow from here, or at a dump.
  void align_with(MonotonicTime first_slice);
  void set_on(bool on);

  // Tells what has been added up since the last call. Call it before each reading of the rings.
  void read_sums(const Consume& consume);
  // For the rings of calls and of sums. `others` takes the stacks.
  void decode(MessageDecoder& others, Sample&& carrier, std::string_view message,
              const Consume& consume);

 private:
  // How much of a sum has been passed on in records.
  struct Told {
    __u64 born = 0, calls = 0, bytes = 0, time = 0;
  };
  struct Table {
    std::optional<__u64> changes = 0;  // nothing if a sum could not be read
    __u64 lost = 0;
    // Each slot's sum; and the one before it, whose message may still be in the ring.
    std::vector<std::array<Told, 2>> told{};
  };

  bool is_of_calls(std::size_t table) const { return table < maps_.control->cpus; }
  EventIndex event_of(bool is_call) const;
  void read_table(std::size_t number, const Consume& consume);
  void tell(const bpf::OperationSum& sum, const Consume& consume);
  void tell_of_skipped(const Consume& consume);
  OperationsDone describe(const bpf::OperationKey& key, bool is_call);
  const std::string& device_name(std::uint32_t number);

  BpfPrograms& programs_;
  BpfMaps maps_;
  CallTable calls_;
  EventIndex event_of_calls_;
  std::vector<Table> tables_;
  std::map<Cpu, bpf::CallMessage> awaiting_stacks_;
  std::map<std::uint32_t, std::string> devices_;
  std::vector<Record> unfinished_;
  SkippedRuns skipped_{};
  MonotonicTime read_{};
  MonotonicTime read_before_{};
};

}  // namespace opsample
