#include "daemon/sources/perf/ring.h"

#include <random>

#include "daemon/sources/perf/perf_decoder.h"
#include "daemon/sources/perf/ring_relay.h"
#include "daemon/track/record_sorter.h"
#include "libsample/events/attributes.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/perf_abi.h"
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

TEST(RelayedRing, HoldsFarMoreThanTheKernelsRingAndKeepsTheOrder) {
  constexpr std::size_t kSmall = 256;
  MemoryMapping small = MemoryMapping::anonymous(4096 + kSmall);
  auto& kernel = *reinterpret_cast<perf_event_mmap_page*>(small.bytes().data());
  kernel.data_offset = 4096;
  kernel.data_size = kSmall;
  const std::span<char> data = small.bytes().subspan(4096);
  RelayedRing relayed(std::move(small), 16 * kSmall);
  Ring large(relayed.memory());

  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    // The reader is away until the kernel's ring is full, so that a sample would be lost.
    std::vector<std::string> written;
    for (;; relayed.relay()) {
      std::string record =
          record_of(9, 0, std::string(random() % 9 * 8, static_cast<char>(random())));
      if (kernel.data_head + record.size() - kernel.data_tail > kSmall) break;
      for (const char byte : record) data[kernel.data_head++ % kSmall] = byte;
      written.push_back(std::move(record));
    }
    relayed.catch_up();
    ASSERT_GT(large.used(), 14 * kSmall);
    std::vector<std::string> read;
    large.read([&](std::string_view record) { read.emplace_back(record); });
    large.release();
    ASSERT_EQ(read, written);
  }
}

TEST(PerfDecoder, BuildIdFlagThatLeaksFromAnotherEventIsNotBelieved) {
  const auto file_in = [](std::uint32_t major, BuildIdFlag meaning) {
    PerfDecoder decoder(tracking_attributes({}), {}, {});
    if (meaning != BuildIdFlag::kIgnored) decoder.set_build_id_flag(meaning);
    const std::uint64_t word = 4096;
    const std::string body =
        bytes_of(Pid{5}, Tid{5}, word, word, word, major, std::uint32_t{1}, std::uint64_t{1234},
                 word, std::uint32_t{PROT_EXEC}, std::uint32_t{}, "/bin/sh", Pid{5}, Tid{5}, word);
    const auto record = decoder.decode(
        record_of(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | perf_abi::kMiscMmapBuildId, body));
    if (!record) throw Error("no record");
    const MappedFile& file = *std::get<Mapped>(record->body).file;
    return std::pair(file.inode, file.build_id.size());
  };
  using Found = std::pair<std::uint64_t, std::size_t>;
  EXPECT_EQ(file_in(8, BuildIdFlag::kIgnored), Found(1234, 0));
  EXPECT_EQ(file_in(20, BuildIdFlag::kIgnored), Found(1234, 0));
  EXPECT_EQ(file_in(8, BuildIdFlag::kChecked), Found(1234, 0));
  EXPECT_EQ(file_in(20, BuildIdFlag::kChecked), Found(0, 40));
  EXPECT_EQ(file_in(8, BuildIdFlag::kTrusted), Found(0, 16));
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
    return true;
  };
  sorter.release(MonotonicTime(Nanoseconds(40)), note);
  EXPECT_EQ(order, (std::vector{0, 3, 1, 4}));
  sorter.add({MonotonicTime(Nanoseconds(45)), Exited{Pid{6}}});
  sorter.release(MonotonicTime::max(), note);
  EXPECT_EQ(order, (std::vector{0, 3, 1, 4, 6, 2, 5}));
}

}  // namespace
}  // namespace opsample
