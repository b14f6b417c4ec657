#include "daemon/bpf/message_decoder.h"

#include <algorithm>

#include "daemon/bpf/shared_memory.h"
#include "libsample/events/attributes.h"

namespace opsample {
namespace {

Record decode_switch(const bpf::SwitchMessage& message, Cpu cpu) {
  const auto tid = static_cast<Tid>(message.tid);
  if (message.kind == bpf::kWasWoken) return {time_at(message.time), Woken{tid}};
  Switched switched{static_cast<Pid>(message.pid),
                    tid,
                    cpu,
                    message.kind == bpf::kLeftCpu,
                    message.is_preempted != 0,
                    Nanoseconds(message.run_delay)};
  if (message.new_site < bpf::kWaitSites) switched.new_site = WaitSite{message.new_site};
  return {time_at(message.time), switched};
}

Record decode_code_message(ByteReader message) {
  // The record is backdated, to be sorted before every stack that uses it. Another CPU may have
  // seen the stamp marked as sent during a sample that began just before this one.
  constexpr auto kLead = std::chrono::microseconds(500);
  const auto header = message.read<bpf::PythonCodeMessage>();
  auto code = std::make_unique<PythonCodeSeen::Contents>();
  code->minor_version = header.minor_version;
  code->first_line = header.first_line;
  code->name = {std::string(message.bytes(header.name_size)), header.name_width};
  code->file = {std::string(message.bytes(header.file_size)), header.file_width};
  code->line_table = message.bytes(header.table_size);
  code->has_whole_table = header.has_whole_table != 0;
  return {time_at(header.time) - kLead, PythonCodeSeen{PythonStamp{header.stamp}, std::move(code)}};
}

}  // namespace

Record summed_waits(const bpf::BusyThread& thread, MonotonicTime now) {
  WaitsSummed summed{static_cast<Tid>(thread.tid), time_at(thread.began),
                     std::max(now, time_at(thread.changed))};
  for (const bpf::WaitSite& site : thread.sites)
    summed.sites.push_back({site.waits, Nanoseconds(site.time), Nanoseconds(site.runnable)});
  if (thread.site < summed.sites.size())
    summed.sites[thread.site].time += summed.until - time_at(thread.changed);
  return {summed.began + Nanoseconds(1), std::move(summed)};
}

void MessageDecoder::decode(Sample&& carrier, std::string_view message, const Consume& consume) {
  ByteReader reader(message);
  switch (ByteReader(message).read<std::uint8_t>()) {
    case bpf::kStackMessage: return decode_stack(std::move(carrier), reader, consume);
    case bpf::kPageMessage: return add_page(reader);
    case bpf::kPythonCodeMessage: return consume(decode_code_message(reader));
    case bpf::kBurstEnded: return consume(summed_waits(reader.read<bpf::BusyThread>(), {}));
    default: return consume(decode_switch(reader.read<bpf::SwitchMessage>(), carrier.cpu));
  }
}

void MessageDecoder::add_page(ByteReader message) {
  constexpr std::uint64_t kLargestHole = 1 << 20;
  const auto page = message.read<bpf::PageMessage>();
  // A new copy has begun. Pages may be left from one whose stack message didn't fit in the ring.
  if (std::exchange(copy_, page.copy) != page.copy) {
    own_stack_.bytes.clear();
    other_stack_.bytes.clear();
  }
  Region& region = page.is_of_other_stack != 0 ? other_stack_ : own_stack_;
  if (region.bytes.empty()) {
    region.start = page.address;
    region.has_holes = false;
  }
  const std::uint64_t hole = page.address - region.start - region.bytes.size();
  if (hole > kLargestHole) return;
  region.has_holes |= hole > 0;
  region.bytes.append(hole, '\0').append(message.bytes(page.size));
}

void MessageDecoder::decode_stack(Sample&& sample, ByteReader message, const Consume& consume) {
  const auto header = message.read<bpf::StackMessage>();
  const MonotonicTime time = time_at(header.time);
  sample.event = event_of_waits_.value_or(EventIndex{header.event});
  sample.period = event_of_waits_ ? 1 : header.period;
  if (header.dropped > 0)
    consume({time, Lost{sample.event, sample.cpu, LossCause::kBpfBusy, header.dropped}});

  sample.stack = std::make_unique<CapturedStack>();
  CapturedStack& stack = *sample.stack;
  stack.kernel.resize(header.kernel_frames);
  for (RuntimeAddress& address : stack.kernel) address = message.read<RuntimeAddress>();
  // A kernel may hand over the chain that it has made for perf, which begins with a marker.
  std::erase_if(stack.kernel,
                [](RuntimeAddress address) { return raw(address) >= PERF_CONTEXT_MAX; });
  stack.chain_is_full = header.kernel_frames + 1 >= bpf::kMostKernelFrames;
  stack.asked_for_user = (header.flags & bpf::kIsNotCaptured) == 0;
  if (header.process != 0) {
    stack.walk = {.process = ProcessKey{header.process},
                  .frames = message.array(header.user_frames, sizeof(RuntimeAddress)),
                  .missed = RuntimeAddress{header.missed},
                  .python_frames = message.array(header.python_frames, sizeof(bpf::PythonFrame)),
                  .has_more_python_frames = (header.flags & bpf::kHasMorePythonFrames) != 0};
    if (header.outcome == bpf::kWalkedWhole) stack.walk->ending = StackEnding::kWhole;
    if (header.outcome == bpf::kWalkedToDepthLimit) stack.walk->ending = StackEnding::kDepthLimit;
  }
  if ((header.flags & bpf::kIsCopied) != 0) take_copy(stack, header, message);
  consume({time, std::move(sample)});
}

std::uint64_t MessageDecoder::stack_pointer_in(std::string_view registers) {
#if defined(__aarch64__)
  constexpr std::size_t kStackPointer = 31;
#else
  constexpr std::size_t kStackPointer = 7;
#endif
  return ByteReader(registers.substr(8 * kStackPointer)).u64();
}

void MessageDecoder::take_copy(CapturedStack& stack, const bpf::StackMessage& header,
                               ByteReader& message) {
  stack.register_mask = kSampledRegisters;
  stack.registers = message.array(std::popcount(kSampledRegisters), sizeof(std::uint64_t));
  stack.is_32_bit = (header.flags & bpf::kIs32Bit) != 0;
  stack.copy_is_full = (header.flags & bpf::kCopyIsFull) != 0;
  const std::uint64_t top = stack_pointer_in(stack.registers);
  if (copy_ == header.copy && !own_stack_.bytes.empty()) {
    // A function that has made a large frame may not have touched its lowest pages yet.
    const std::uint64_t untouched = own_stack_.start - top;
    if (untouched <= 1 << 20) stack.memory = own_stack_.bytes.insert(0, untouched, '\0');
    stack.has_holes = own_stack_.has_holes || untouched > 0;
    stack.other_memory = other_stack_.bytes;
    stack.other_start = RuntimeAddress{other_stack_.start};
  }
  stack.keep();
  own_stack_.bytes.clear();
  other_stack_.bytes.clear();
}

}  // namespace opsample
