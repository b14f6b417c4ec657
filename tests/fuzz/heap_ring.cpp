// A process's ring of allocations. Its records stay in order, and within their budget.

#include "daemon/sources/heap/heap_ring.h"

#include <cstring>

#include "libsample/base/clock.h"
#include "libsample/base/mapping.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {
namespace {

struct CheckedSink : RecordSink {
  void add(Record record) override {
    require(record.time >= std::exchange(last, record.time) && record.time <= monotonic_now());
    if (const auto* allocated = std::get_if<HeapAllocated>(&record.body))
      bytes += allocated->place->stack->bytes();
  }

  MonotonicTime last{};
  std::size_t bytes = 0;
};

}  // namespace

void fuzz(FuzzedDataProvider& input) {
  const MemoryMapping memory = MemoryMapping::anonymous(sizeof(heap::Ring));
  auto& ring = *reinterpret_cast<heap::Ring*>(memory.bytes().data());
  ring.made_at = input.ConsumeIntegral<std::int64_t>();
  HeapRingReader reader(ring, HeapId{1}, Pid{1});
  CheckedSink sink;
  // Messages of the right form are rare among random bytes, so most get one.
  for (std::uint64_t head = 0; input.remaining_bytes() > 0 && !reader.is_garbled();) {
    const std::string body = input.ConsumeBytesAsString(8 * input.ConsumeIntegralInRange(0, 20));
    heap::Prefix prefix{static_cast<heap::Prefix::Kind>(input.ConsumeIntegralInRange(0, 3)),
                        static_cast<std::uint32_t>(sizeof prefix + body.size())};
    if (input.ConsumeBool()) prefix.size = input.ConsumeIntegral<std::uint32_t>();
    std::memcpy(&ring.bytes[head], &prefix, sizeof prefix);
    body.copy(&ring.bytes[head + sizeof prefix], body.size());
    head += sizeof prefix + body.size();
    ring.head = input.ConsumeBool() ? input.ConsumeIntegral<std::uint64_t>() : head;
    const std::size_t budget = input.ConsumeBool() ? 100 : 10'000;
    std::size_t left = budget;
    sink.bytes = 0;
    reader.read({}, left, sink);
    require(left <= budget && sink.bytes <= budget);
  }
}

}  // namespace opsample
