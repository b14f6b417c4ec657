#include "daemon/live/ring.h"

#include <random>

#include "daemon/perf_decoder.h"
#include "daemon/record_sorter.h"
#include "libsample/events/attributes.h"
#include "libsample/events/event_parser.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

std::string record_of(std::uint32_t type, std::uint16_t misc, const std::string& body) {
  return bytes_of(perf_event_header{type, misc, static_cast<std::uint16_t>(8 + body.size())}) +
         body;
}

TEST(Ring, RecordsThatWrapComeOutWhole) {
  struct Memory {
    perf_event_mmap_page control;
    std::array<char, 256> data;
  } memory{};
  memory.control.data_offset = offsetof(Memory, data);
  memory.control.data_size = memory.data.size();
  Ring ring({reinterpret_cast<char*>(&memory), sizeof memory});

  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::string> written;
    for (auto left = random() % 4; left > 0; --left) {
      written.push_back(
          record_of(9, 0, std::string(random() % 9 * 8, static_cast<char>(random()))));
      for (const char byte : written.back())
        memory.data.at(memory.control.data_head++ % 256) = byte;
    }
    const std::size_t used = ring.used();
    std::vector<std::string> read;
    ring.read([&](std::string_view record) { read.emplace_back(record); });
    ASSERT_EQ(ring.release(), 256 - used);
    ASSERT_EQ(read, written);
  }
}

TEST(PerfDecoder, SampleIsWeighedByItsOwnPeriodOrTheFixedOne) {
  const std::string start = bytes_of(RuntimeAddress{0x1234}, Pid{5}, Tid{6}, std::uint64_t{77});
  const auto decode = [&](const char* event, const std::string& rest) {
    const Event parsed = parse_event(event);
    const PerfDecoder decoder(sampling_attributes(parsed, parsed.codes.front(), {}), EventIndex{1},
                              Cpu{3});
    const auto record =
        decoder.decode(record_of(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, start + rest));
    if (!record) throw Error("no record");
    EXPECT_EQ(record->time.time_since_epoch(), Nanoseconds(77));
    const auto& sample = std::get<Sample>(record->body);
    EXPECT_EQ(std::tie(sample.tid, sample.cpu, sample.mode, sample.cgroup),
              std::tuple(Tid{6}, Cpu{3}, CpuMode::kKernel, CgroupId{9}));
    return sample.period;
  };
  EXPECT_EQ(decode("cycles", bytes_of(std::uint64_t{4321}, CgroupId{9})), 4321U);
  EXPECT_EQ(decode("cycles:1000", bytes_of(CgroupId{9})), 1000U);
  EXPECT_TRUE(fails_with("past the end", [&] { decode("cycles", ""); }));
}

TEST(RecordSorter, MergesByTimeAndHoldsBackWhatIsLater) {
  RecordSorter sorter;
  int number = 0;
  for (const int time : {10, 30, 50, 20, 30, 60}) {
    sorter.add({MonotonicTime(Nanoseconds(time)), Exited{Pid{number++}}});
  }
  std::vector<int> order;
  const auto note = [&](Record& record) {
    order.push_back(raw(std::get<Exited>(record.body).pid));
  };
  sorter.release(MonotonicTime(Nanoseconds(40)), note);
  EXPECT_EQ(order, (std::vector{0, 3, 1, 4}));
  sorter.add({MonotonicTime(Nanoseconds(45)), Exited{Pid{6}}});
  sorter.release(MonotonicTime::max(), note);
  EXPECT_EQ(order, (std::vector{0, 3, 1, 4, 6, 2, 5}));
}

}  // namespace
}  // namespace opsample
