#include <random>

#include "daemon/bpf/kernel_tables.h"
#include "daemon/bpf/message_decoder.h"
#include "daemon/waits/summed_waits.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

struct MapsInMemory {
  explicit MapsInMemory(std::size_t line_count) : lines(line_count) {}
  BpfMaps maps() { return {&control, rules, lines, processes}; }

  bpf::Control control{};
  std::vector<bpf::Rule> rules{bpf::kRules};
  std::vector<bpf::Line> lines;
  std::vector<bpf::ProcessMappings> processes{bpf::kWays};
};

// With too few lines most are evicted, and a rule may be missing, but never wrong.
TEST(KernelTables, EveryByteOfAProgramGetsTheDaemonsRuleOrNone) {
  constexpr ImageNumber kImage{1};
  constexpr std::uint64_t kBytes = 64 * KernelTables::kBlockSize;
  const auto table = UnwindTable::load(open_regular("/proc/self/exe"));
  if (!table) GTEST_SKIP() << "this architecture is not unwound";
  const FileOffset text{
      ElfFile::open(open_regular("/proc/self/exe"))->section(".text")->header.sh_offset};
  for (const std::size_t lines : {std::size_t{bpf::kLines}, std::size_t{64}}) {
    MapsInMemory memory(lines);
    KernelTables kernel(memory.maps());
    for (std::uint64_t block = 0; block <= kBytes; block += KernelTables::kBlockSize)
      kernel.add_block(kImage, text + block, *table);
    std::uint64_t known = 0;
    std::uint64_t taught = 0;
    for (FileOffset offset = text; offset < text + kBytes; offset = offset + 1) {
      const UnwindRule* rule = table->find(offset);
      const auto compiled = rule ? compile_rule(*rule, table->architecture()) : std::nullopt;
      known += compiled ? 1 : 0;
      const RuleNumber number = kernel.rule_at(kImage, offset).value_or(RuleNumber{bpf::kNoRule});
      if (raw(number) == bpf::kNoRule) continue;
      ++taught;
      ASSERT_EQ(number, kernel.number_of(compiled.value_or(bpf::Rule{}))) << raw(offset);
    }
    EXPECT_GT(taught, lines == bpf::kLines ? known * 999 / 1000 : 0);
    EXPECT_LE(taught, lines << bpf::kLineShift);
  }
}

TEST(KernelTables, ProcessThatHasBeenUnusedForLongestMakesRoom) {
  MapsInMemory memory(bpf::kWays);
  KernelTables kernel(memory.maps());
  for (const std::uint64_t process : {1, 2, 3, 4, 1, 5}) {
    ++memory.control.clock;
    kernel.set_mappings(ProcessKey{process}, {});
  }
  for (const std::uint64_t process : {1, 2, 3, 4, 5})
    EXPECT_EQ(kernel.has(ProcessKey{process}), process != 2) << process;
}

TEST(CompileRule, FrameThatCountsFromAnotherRegisterIsLeftToTheDaemon) {
  UnwindRule rule = frame_pointer_rule(kAmd64);
  EXPECT_TRUE(compile_rule(rule, kAmd64));
  rule.cfa_register = 3;
  EXPECT_FALSE(compile_rule(rule, kAmd64));
}

class CopyInPages : public testing::Test {
 protected:
  static constexpr std::uint64_t kStackPointer = 0x7000;

  template <class Header>
  void send(const Header& header, const std::string& rest) {
    decoder_.decode({}, std::string(reinterpret_cast<const char*>(&header), sizeof header) + rest,
                    [&](Record&& record) { sample_ = std::move(std::get<Sample>(record.body)); });
  }
  void send_page(std::uint32_t copy, std::uint64_t offset, const std::string& bytes) {
    send(bpf::PageMessage{bpf::kPageMessage, 0, static_cast<__u16>(bytes.size()), copy,
                          kStackPointer + offset},
         bytes);
  }
  const CapturedStack& finish(std::uint32_t copy) {
    bpf::StackMessage header{};
    header.flags = bpf::kIsCopied;
    header.copy = copy;
    const std::vector<std::uint64_t> registers(bpf::kMostRegisters, kStackPointer);
    send(header, {reinterpret_cast<const char*>(registers.data()), 8 * registers.size()});
    return *sample_.stack;
  }

 private:
  MessageDecoder decoder_{std::nullopt};
  Sample sample_;
};

TEST_F(CopyInPages, UntouchedPagesReadAsZeros) {
  send_page(1, 2, "ab");
  send_page(1, 5, "c");
  const CapturedStack& stack = finish(1);
  EXPECT_EQ(stack.memory, std::string("\0\0ab\0c", 6));
  EXPECT_TRUE(stack.has_holes);
}

TEST_F(CopyInPages, PagesOfASampleThatFoundTheRingFullGoToNoOther) {
  send_page(1, 0, "stale");
  EXPECT_EQ(finish(2).memory, "");
  send_page(3, 0, "stale");
  send_page(4, 0, "own");
  EXPECT_EQ(finish(4).memory, "own");
}

TEST(SummedWaits, ReadingsAndSlicesAtAnyTimesGiveOutEachSumOnce) {
  std::mt19937 random(3);
  SummedWaits waits;
  WaitsSummed::Sum expected;
  WaitsSummed::Sum given;
  const SummedWaits::Charge charge = [&](const SummedWaits::Site&, ThreadState state, Cost cost) {
    given.waits += cost.samples;
    given.time += Nanoseconds(cost.weight);
    if (state == ThreadState::kRunnable) given.runnable += Nanoseconds(cost.weight);
  };
  MonotonicTime now{};
  MonotonicTime shared{};
  for (int burst = 0; burst < 100; ++burst) {
    WaitsSummed summed{Tid{1}, now += 1ms, now, std::vector<WaitsSummed::Sum>(3)};
    for (int reading = 0; reading < 5; ++reading) {
      const Nanoseconds runnable(random() % 1000);
      const Nanoseconds time = runnable + Nanoseconds(random() % 100'000);
      for (WaitsSummed::Sum* sum : {&summed.sites[random() % 3], &expected})
        *sum = {sum->waits + 7, sum->time + time, sum->runnable + runnable};
      summed.until = now += 2 * time;
      waits.add(summed);
      waits.add(summed);  // as when a burst ends just after a reading
      const MonotonicTime edge = std::max(shared, now - Nanoseconds(random() % 50'000));
      waits.share_out(std::exchange(shared, edge), edge, charge);
    }
  }
  waits.share_out(shared, now, charge);
  EXPECT_EQ(given.waits, expected.waits);
  EXPECT_EQ(given.time, expected.time);
  EXPECT_EQ(given.runnable, expected.runnable);
}

}  // namespace

}  // namespace opsample
