#include "daemon/bpf/kernel_operations.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <random>

#include "daemon/bpf/shared_memory.h"
#include "daemon/bpf/target_names.h"
#include "libsample/base/format.h"

namespace opsample {
namespace {

// In the order of bpf::RequestName.
constexpr std::array kRequestNames{"read", "write", "writeback", "flush", "discard"};

__u64 stamp_of(MonotonicTime time) { return static_cast<__u64>(time.time_since_epoch().count()); }

}  // namespace

KernelOperations::KernelOperations(BpfPrograms& programs, std::string_view machine,
                                   EventIndex calls, Nanoseconds between_stacks)
    : programs_(programs),
      maps_(programs.maps()),
      calls_(machine),
      event_of_calls_(calls),
      tables_(maps_.sum_tables.size()) {
  bpf::OperationControl& control = *maps_.operation_control;
  std::random_device random;
  control.seed = std::uniform_int_distribution<__u64>()(random);
  control.longest_period = static_cast<__u64>(between_stacks.count());
  for (std::size_t call = 0; call < bpf::kCallNumbers; ++call)
    control.traits[call] = calls_.traits_of(call);
}

EventIndex KernelOperations::event_of(bool is_call) const {
  return static_cast<EventIndex>(raw(event_of_calls_) + (is_call ? 0 : 1));
}

void KernelOperations::align_with(MonotonicTime first_slice) {
  maps_.operation_control->first_window = stamp_of(first_slice);
}

void KernelOperations::set_on(bool on) {
  const std::atomic_ref since(maps_.operation_control->since);
  if (on == (since != 0)) return;
  const __u64 began = since.exchange(on ? stamp_of(monotonic_now()) : 0);
  if (on) return;
  const MonotonicTime now = monotonic_now();
  for (const bpf::OperationSum& call : programs_.calls_in_progress()) {
    if (call.first < began) continue;
    OperationsDone done = describe(call.key, true);
    const Nanoseconds time = std::max(now - time_at(call.first), Nanoseconds(0));
    done->who.cgroup = CgroupId{call.cgroup};
    done->key.bucket = static_cast<int>(bpf::latency_bucket(static_cast<__u64>(time.count())));
    done->sums = {1, 0, time, time};
    unfinished_.push_back({now, std::move(done)});
  }
}

void KernelOperations::read_sums(const Consume& consume) {
  read_before_ = std::exchange(read_, monotonic_now());
  for (std::size_t number = 0; number < tables_.size(); ++number) read_table(number, consume);
  for (Record& call : std::exchange(unfinished_, {})) consume(std::move(call));
  tell_of_skipped(consume);
}

void KernelOperations::read_table(std::size_t number, const Consume& consume) {
  bpf::SumTable& shared = maps_.sum_tables[number];
  Table& table = tables_[number];
  if (const __u64 lost = std::atomic_ref(shared.lost).load(); lost != table.lost) {
    consume({read_before_, Lost{event_of(is_of_calls(number)), kUnknownCpu, LossCause::kRingFull,
                                lost - std::exchange(table.lost, lost)}});
  }
  const __u64 changes = std::atomic_ref(shared.changes).load();
  if (std::exchange(table.changes, changes) == changes) return;
  for (bpf::OperationSum& sum : shared.sums) {
    if (std::atomic_ref(sum.sequence).load(std::memory_order_relaxed) == sum.read_at) continue;
    if (const auto copy = read_steadily(sum)) {
      tell(*copy, consume);
      std::atomic_ref(sum.read_at).store(copy->sequence);
    } else {
      table.changes.reset();
    }
  }
}

// Reports what a sum has gained since it was last seen. The same sum can arrive twice and out of
// order: read from the table, and through the ring when it is evicted. `born` identifies it among
// the sums that have used its slot, so that nothing is counted twice.
void KernelOperations::tell(const bpf::OperationSum& sum, const Consume& consume) {
  std::vector<std::array<Told, 2>>& slots = tables_.at(sum.table).told;
  slots.resize(bpf::kSumsInTable);
  auto& [latest, earlier] = slots.at(sum.slot);
  if (sum.born > latest.born) earlier = std::exchange(latest, {sum.born});
  Told never_read;
  Told& told = sum.born == latest.born ? latest : sum.born == earlier.born ? earlier : never_read;
  if (sum.calls <= told.calls && sum.bytes <= told.bytes) return;

  OperationsDone done = describe(sum.key, is_of_calls(sum.table));
  const Nanoseconds time(sum.time - told.time);
  done->who.cgroup = CgroupId{sum.cgroup};
  done->sums = {sum.calls - told.calls, sum.bytes - told.bytes, time,
                std::min(Nanoseconds(sum.longest), time)};
  told = {sum.born, sum.calls, sum.bytes, sum.time};
  // Dated at the previous reading, but within the sum's own span of time. That is the earliest that
  // these operations can have ended, so a dump includes all that came before it.
  consume(
      {std::max(time_at(sum.first), std::min(read_before_, time_at(sum.last))), std::move(done)});
}

// The kernel skips a program that is already running on that CPU, as when it has been preempted.
void KernelOperations::tell_of_skipped(const Consume& consume) {
  const SkippedRuns before = std::exchange(skipped_, programs_.skipped_runs());
  for (const bool is_call : {true, false}) {
    const std::uint64_t skipped =
        is_call ? skipped_.calls - before.calls : skipped_.requests - before.requests;
    if (skipped > 0 && maps_.operation_control->since != 0)
      consume({read_before_, Lost{event_of(is_call), kUnknownCpu, LossCause::kBpfBusy, skipped}});
  }
}

void KernelOperations::decode(MessageDecoder& others, Sample&& carrier, std::string_view message,
                              const Consume& consume) {
  ByteReader reader(message);
  switch (ByteReader(message).read<std::uint8_t>()) {
    case bpf::kSumMessage: return tell(reader.read<bpf::OperationSum>(), consume);
    case bpf::kTargetMessage: return consume({MonotonicTime{}, decode_target(reader)});
    case bpf::kCallMessage: awaiting_stacks_[carrier.cpu] = reader.read<bpf::CallMessage>(); return;
    default: break;
  }
  others.decode(std::move(carrier), message, [&](Record&& record) {
    auto* sample = std::get_if<Sample>(&record.body);
    if (sample == nullptr) return consume(std::move(record));
    const bpf::CallMessage& call = awaiting_stacks_[sample->cpu];
    OperationsDone done = describe(call.key, true);
    done->sums = {1, call.bytes, Nanoseconds(call.time), Nanoseconds(call.time)};
    done->who.address = RuntimeAddress{call.address};
    done->who.period = sample->period;
    done->who.cgroup = sample->cgroup;
    done->who.stack = std::move(sample->stack);
    consume({record.time, std::move(done)});
  });
}

OperationsDone KernelOperations::describe(const bpf::OperationKey& key, bool is_call) {
  const std::size_t name = key.rest & 0xfff;
  auto done = std::make_unique<Operations>();
  done->who = {.pid = static_cast<Pid>(static_cast<std::int32_t>(key.thread >> 32)),
               .tid = static_cast<Tid>(static_cast<std::int32_t>(key.thread)),
               .event = event_of(is_call)};
  done->target = TargetKey{key.target};
  done->key.name = is_call ? calls_.name_of(name) : kRequestNames.at(name);
  done->key.outcome = calls_.outcome_of(key.rest >> 12 & 0xfff);
  done->key.bucket = static_cast<int>(key.rest >> 24 & 0xff);
  if (!is_call) done->key.device = device_name(static_cast<std::uint32_t>(key.rest >> 32));
  return done;
}

const std::string& KernelOperations::device_name(std::uint32_t number) {
  std::string& name = devices_[number];
  if (!name.empty()) return name;
  const std::string numbers = fmt::format("{}:{}", number >> 20, number & 0xfffff);
  std::error_code failure;
  name = std::filesystem::read_symlink("/sys/dev/block/" + numbers, failure).filename();
  return failure ? name = numbers : name;
}

}  // namespace opsample
