// The stacks of precise samples that the kernel walks itself. Those that are unwound from a copy
// are tested on real programs, in tests/system/test_precise.py.

#include <gmock/gmock.h>

#include "daemon/unwind/unwinder.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A kernel at address 0, with a function in each 0x100 bytes from 0x100 to 0x500.
class PreciseSample : public testing::Test {
 protected:
  PreciseSample() {
    Record kernel{
        {},
        Mapped{.in_kernel = true, .mapping = {{}, {}, make_image(ImageKind::kKernel, "vmlinux")}}};
    tracker_.track(kernel);
    process_.mappings.map({{RuntimeAddress{0x8000}, RuntimeAddress{0x9000}},
                           {},
                           make_image(ImageKind::kElf, "/program")});
  }

  std::vector<std::uint64_t> callers(CpuMode mode, std::uint64_t address,
                                     std::vector<RuntimeAddress> CapturedStack::*part,
                                     const std::vector<std::uint64_t>& chain,
                                     const char* machine = "x86_64") {
    std::vector<Range<RuntimeAddress>> functions;
    for (std::uint64_t start = 0x100; start < 0x500; start += 0x100)
      functions.push_back({RuntimeAddress{start}, RuntimeAddress{start + 0x100}});
    Sample sample{.mode = mode,
                  .address = RuntimeAddress{address},
                  .stack = std::make_unique<CapturedStack>()};
    sample.stack->has_skid = true;
    sample.stack->is_skipped = is_overloaded;
    for (const std::uint64_t entry : chain) (*sample.stack.*part).push_back(RuntimeAddress{entry});
    Unwinder unwinder(machine, 100, no_files_, functions);
    const CallChain& found = unwinder.unwind(sample, process_, tracker_);
    ending = found.ending;
    charged = found.leaf ? 0x8000 + raw(found.leaf->offset) : address;
    std::vector<std::uint64_t> offsets;
    offsets.reserve(found.callers.size());
    for (const CodeLocation& place : found.callers) offsets.push_back(raw(place.offset) + 1);
    return offsets;
  }
  std::vector<std::uint64_t> in_kernel(std::uint64_t address,
                                       const std::vector<std::uint64_t>& chain) {
    return callers(CpuMode::kKernel, address, &CapturedStack::kernel, chain);
  }

  bool is_overloaded = false;
  StackEnding ending{};
  std::uint64_t charged = 0;

 private:
  Openers openers_;
  ImageFiles no_files_{openers_};
  ProcessTracker tracker_{{}};
  Process process_;
};

TEST_F(PreciseSample, KeepsTheKernelCallersOfItsOwnFunction) {
  EXPECT_THAT(in_kernel(0x110, {0x120, 0x250, 0x350}), ElementsAre(0x250, 0x350));
  // It has made a call meanwhile.
  EXPECT_THAT(in_kernel(0x210, {0x120, 0x250, 0x350}), ElementsAre(0x350));
  EXPECT_EQ(ending, StackEnding::kWhole);
}

TEST_F(PreciseSample, IsCutIfItsFunctionHasReturned) {
  EXPECT_THAT(in_kernel(0x410, {0x120, 0x250, 0x350}), IsEmpty());
  EXPECT_EQ(ending, StackEnding::kSkid);
  EXPECT_THAT(callers(CpuMode::kKernel, 0x410, &CapturedStack::user, {0x8010, 0x8020}), IsEmpty());
  EXPECT_EQ(ending, StackEnding::kSkid);
  callers(CpuMode::kUser, 0x8500, &CapturedStack::user, {0x7010, 0x8020});
  EXPECT_EQ(ending, StackEnding::kSkid);
}

TEST_F(PreciseSample, InCodeWithoutKnownFunctionsIsChargedWhereItsCallersAreFrom) {
  callers(CpuMode::kUser, 0x8500, &CapturedStack::user, {0x8010, 0x8020});
  EXPECT_NE(ending, StackEnding::kSkid);
  EXPECT_EQ(charged, 0x8010U);
}

TEST_F(PreciseSample, IsCheckedUnderOverloadToo) {
  is_overloaded = true;
  EXPECT_THAT(in_kernel(0x410, {0x120, 0x250, 0x350}), IsEmpty());
  EXPECT_THAT(callers(CpuMode::kUser, 0x8010, &CapturedStack::kernel, {0x120, 0x250}), IsEmpty());
}

TEST_F(PreciseSample, InUserSpaceNeverHasKernelCallers) {
  EXPECT_THAT(callers(CpuMode::kUser, 0x8010, &CapturedStack::kernel, {0x120, 0x250}), IsEmpty());
  EXPECT_EQ(ending, StackEnding::kSkid);
}

TEST_F(PreciseSample, OnArmIsLikeAnyOther) {
  callers(CpuMode::kUser, 0x8500, &CapturedStack::user, {0x8010, 0x8020}, "aarch64");
  EXPECT_NE(ending, StackEnding::kSkid);
}

}  // namespace
}  // namespace opsample
