#include "libsample/events/open_event.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

TEST(Events, OprofilesFormGivesPeriodAndModes) {
  const Event event = parse_event("cpu_CLK_unhalted:100000:0x00:0:1");
  EXPECT_EQ(event.name, "cycles");
  EXPECT_EQ(event.type, PERF_TYPE_HARDWARE);
  EXPECT_EQ(event.period, 100000U);
  EXPECT_EQ(event.name_with_modifier(), "cycles:u");
  EXPECT_EQ(parse_event("R01C2:k").config, 0x1c2U);
}

TEST(Events, MistakesNameTheirCure) {
  EXPECT_TRUE(fails_with("did you mean cycles", [] { parse_event("cylces"); }));
  EXPECT_TRUE(fails_with("neither", [] { parse_event("cycles:10:0:0:0"); }));
  EXPECT_TRUE(fails_with("from 10000", [] { parse_event("cpu-clock:1"); }));
  EXPECT_TRUE(fails_with("twice", [] { parse_events({"faults,page-faults"}); }));
}

TEST(Attributes, PeriodFieldIsAskedForOnlyInFrequencyMode) {
  const perf_event_attr by_rate = sampling_attributes(parse_event("page-faults"), {});
  EXPECT_EQ(by_rate.sample_freq, 997U);
  EXPECT_NE(by_rate.sample_type & PERF_SAMPLE_PERIOD, 0U);
  const perf_event_attr by_count = sampling_attributes(parse_event("page-faults:100"), {});
  EXPECT_EQ(by_count.sample_period, 100U);
  EXPECT_EQ(by_count.sample_type & PERF_SAMPLE_PERIOD, 0U);
}

TEST(Attributes, OldKernelIsAskedForNothingNew) {
  const SamplingOptions old{.features = {false, false, false}};
  const perf_event_attr sampling = sampling_attributes(parse_event("cycles"), old);
  EXPECT_EQ(sampling.sample_type & PERF_SAMPLE_CGROUP, 0U);
  EXPECT_EQ(sampling.read_format & PERF_FORMAT_LOST, 0U);
  const perf_event_attr tracking = tracking_attributes(old);
  EXPECT_FALSE(tracking.cgroup || tracking.ksymbol || tracking.build_id);
}

TEST(Refusals, NameTheSmallestChange) {
  const auto says = [](std::string_view words, int code, const char* event,
                       std::optional<Tid> thread, const Restrictions& restrictions) {
    return explain_refusal(code, parse_event(event), thread, restrictions).find(words) !=
           std::string::npos;
  };
  EXPECT_TRUE(says("paranoid=0", EACCES, "cycles", std::nullopt, {.paranoid = 2}));
  EXPECT_TRUE(says("paranoid=1", EACCES, "cycles:k", Tid{5}, {.paranoid = 2}));
  EXPECT_TRUE(says("paranoid=2", EACCES, "cycles:u", Tid{5}, {.paranoid = 3}));
  EXPECT_TRUE(says("paranoid=2", EACCES, "cycles:u", Tid{5}, {.paranoid = 4}));
  EXPECT_TRUE(says("another user's", EACCES, "cycles:u", Tid{5}, {.paranoid = 2}));
  EXPECT_TRUE(says("--cap-add=PERFMON", EPERM, "cycles", Tid{5}, {.seccomp = true}));
}

}  // namespace
}  // namespace opsample
