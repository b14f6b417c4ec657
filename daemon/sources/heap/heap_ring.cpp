#include "daemon/sources/heap/heap_ring.h"

#include <algorithm>
#include <cstring>

#include "libsample/base/clock.h"

namespace opsample {
namespace {

constexpr std::uint64_t kLargestBlock = std::uint64_t{1} << 40;
constexpr std::uint64_t kMostLostAtOnce = std::uint64_t{1} << 32;

template <class Message>
Message copy_of(std::string_view bytes) {
  Message message;
  std::memcpy(&message, bytes.data(), sizeof message);
  return message;
}

}  // namespace

MonotonicTime HeapRingReader::plausible(std::int64_t time) {
  return last_time_ = std::max(std::min(MonotonicTime(Nanoseconds(time)), now_), last_time_);
}

void HeapRingReader::read(MonotonicTime earliest, std::size_t& budget, RecordSink& sink) {
  // Before the head, so that a block whose free was lost has been read by the time that is said.
  const std::uint64_t lost_frees = ring_.lost_frees;
  const std::uint64_t lost_allocations = ring_.lost_allocations;
  const std::uint64_t head = ring_.head;
  now_ = monotonic_now();
  last_time_ = std::max(last_time_, earliest);
  if (!std::exchange(has_begun_, true)) {
    const MonotonicTime began = plausible(ring_.made_at);
    sink.add({began, HeapBegan{heap_, pid_, wall_now() - (now_ - began)}});
  }
  lost_ = {heap_,
           std::min(lost_allocations - std::exchange(lost_allocations_, lost_allocations),
                    kMostLostAtOnce),
           lost_frees != std::exchange(lost_frees_, lost_frees)};

  is_garbled_ |= head - tail_ > heap::kRingSize;
  while (tail_ != head && !is_garbled_) {
    const std::string_view rest = std::string_view(ring_.bytes.data(), heap::kRingSize)
                                      .substr(tail_ % heap::kRingSize, head - tail_);
    const auto [kind, size] =
        rest.size() >= sizeof(heap::Prefix) ? copy_of<heap::Prefix>(rest) : heap::Prefix{};
    is_garbled_ = size == 0 || size % 8 != 0 || size > rest.size() ||
                  !read_message(kind, rest.substr(0, size), budget, sink);
    tail_ += size;
  }
  ring_.tail = tail_;
  lost_.has_lost_frees |= is_garbled_;
  if (lost_.allocations > 0 || lost_.has_lost_frees) sink.add({last_time_, lost_});
}

bool HeapRingReader::read_message(heap::Prefix::Kind kind, std::string_view bytes,
                                  std::size_t& budget, RecordSink& sink) {
  using enum heap::Prefix::Kind;
  if (kind == kPadding) return true;
  const std::size_t cost =
      bytes.size() + sizeof(Record) + (kind == kFree ? 0 : sizeof(Sample) + sizeof(CapturedStack));
  if (cost > budget) {
    lost_.allocations += kind == kAllocation ? 1 : 0;
    lost_.has_lost_frees |= kind == kFree;
    return true;
  }
  budget -= cost;
  if (kind == kAllocation) return read_allocation(bytes, sink);
  if (kind != kFree || bytes.size() != sizeof(heap::FreeMessage)) return false;
  const auto message = copy_of<heap::FreeMessage>(bytes);
  sink.add({plausible(message.time), HeapFreed{heap_, RuntimeAddress{message.block}}});
  return true;
}

bool HeapRingReader::read_allocation(std::string_view bytes, RecordSink& sink) {
  using Message = heap::AllocationMessage;
  if (bytes.size() < sizeof(Message) || bytes.size() > sizeof(Message) + heap::kLargestStackCopy)
    return false;
  const auto message = copy_of<Message>(bytes);
  if (message.distance == 0 || message.distance > heap::kLongestDistance) return false;
  if (message.bytes > kLargestBlock) {
    ++lost_.allocations;
    return true;
  }
  auto place = std::make_unique<Sample>(
      Sample{.pid = pid_,
             .tid = static_cast<Tid>(message.tid),
             .address = RuntimeAddress{message.registers[heap::kProgramCounter]},
             .stack = std::make_unique<CapturedStack>()});
  CapturedStack& stack = *place->stack;
  stack.register_mask = heap::kRegisterMask;
  stack.registers = {reinterpret_cast<const char*>(&message.registers), sizeof message.registers};
  stack.memory = bytes.substr(sizeof message);
  stack.copy_is_full = true;  // the copy ends early only where the stack does
  stack.keep();
  sink.add(
      {plausible(message.time), HeapAllocated{heap_, RuntimeAddress{message.block}, message.bytes,
                                              message.distance, std::move(place)}});
  return true;
}

}  // namespace opsample
