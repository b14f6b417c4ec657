#include "daemon/sources/import/group_reads.h"

#include <bit>

#include "libsample/base/byte_reader.h"
#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

Sample copy_of(const Sample& sample, EventIndex event, std::uint64_t period) {
  return {sample.pid,
          sample.tid,
          sample.cpu,
          event,
          sample.mode,
          sample.address,
          period,
          sample.cgroup,
          sample.stack ? std::make_unique<CapturedStack>(*sample.stack) : nullptr};
}

}  // namespace

std::vector<Sample> GroupReads::samples_of(const Sample& sample, std::string_view counts,
                                           const perf_event_attr& leader) {
  const std::uint64_t format = leader.read_format;
  const auto times = static_cast<std::uint64_t>(
      std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
  // Inherited counters share their ids, and count for each thread by itself.
  const Tid thread = leader.inherit != 0 ? sample.tid : Tid{};

  std::vector<Sample> samples;
  ByteReader reader(counts);
  reader.array(1 + times, sizeof(std::uint64_t));
  while (!reader.empty()) {
    const std::uint64_t count = reader.u64();
    const std::uint64_t id = reader.u64();
    if ((format & perf_abi::kFormatLost) != 0) reader.u64();
    const auto event = events_.event_of(id);
    if (!event) continue;
    const std::uint64_t before = std::exchange(last_counts_[{id, thread}], count);
    // A count starts again when a thread's id is reused.
    const std::uint64_t period = count >= before ? count - before : count;
    if (period > 0) samples.push_back(copy_of(sample, *event, period));
  }
  return samples;
}

}  // namespace opsample
