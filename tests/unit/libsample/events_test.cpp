#include "libsample/events/attributes.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/perf_abi.h"
#include "libsample/events/refusals.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using Codes = std::vector<EventCode>;

perf_event_attr attributes_of(const char* text, const SamplingOptions& options = {}) {
  const Event event = parse_event(text);
  return sampling_attributes(event, event.codes.front(), options);
}

// A machine with two kinds of core, a memory controller and two tracepoints.
class HybridMachine : public testing::Test {
 protected:
  void SetUp() override {
    const std::vector<std::pair<std::string, std::string>> files{
        {"pmus/cpu_core/type", "4\n"},
        {"pmus/cpu_core/cpus", "0-1,4\n"},
        {"pmus/cpu_core/events/cpu-cycles", "event=0x3c\n"},
        {"pmus/cpu_core/events/slots", "event=0x00,umask=0x4\n"},
        {"pmus/cpu_core/format/event", "config:0-7,32-35\n"},
        {"pmus/cpu_core/format/umask", "config:8-15\n"},
        {"pmus/cpu_core/format/inv", "config:23\n"},
        {"pmus/cpu_core/format/ldlat", "config1:0-15\n"},
        {"pmus/cpu_atom/type", "10\n"},
        {"pmus/cpu_atom/cpus", "2-3\n"},
        {"pmus/cpu_atom/events/cpu-cycles", "event=0x3c\n"},
        {"pmus/cpu_atom/format/event", "config:0-7\n"},
        {"pmus/imc/type", "20\n"},
        {"pmus/imc/cpumask", "0\n"},
        {"tracing/sched/sched_switch/id", "300\n"},
        {"tracing/sched/sched_waking/id", "301\n"},
        {"tracing/sched/enable", "0\n"}};
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(std::filesystem::path(folder / name).parent_path());
      folder.write(name, text);
    }
  }
  Event one(const char* text) { return parser.parse(text).at(0); }

  const std::vector<Cpu> big{Cpu{0}, Cpu{1}, Cpu{4}};
  const std::vector<Cpu> small{Cpu{2}, Cpu{3}};
  TestFolder folder;
  EventParser parser{EventUse::kSampling, folder / "pmus", folder / "tracing"};
};

TEST_F(HybridMachine, GenericEventHasACodeForEachKindOfCore) {
  const Event cycles = one("Cycles");
  EXPECT_EQ(cycles.codes, (Codes{{10, 0x3c, 0, 0, small}, {4, 0x3c, 0, 0, big}}));
  EXPECT_EQ(cycles.code_for(Cpu{4})->type, 4U);
  EXPECT_EQ(cycles.code_for(Cpu{5}), nullptr);
  EXPECT_EQ(one("branches").codes,
            (Codes{{0, 0xa'0000'0004, 0, 0, small}, {0, 0x4'0000'0004, 0, 0, big}}));
  EXPECT_EQ(one("r1c2").codes, (Codes{{10, 0x1c2, 0, 0, small}, {4, 0x1c2, 0, 0, big}}));
  EXPECT_EQ(one("slots").codes, (Codes{{4, 0x400, 0, 0, big}}));
  EXPECT_EQ(one("page-faults").codes, (Codes{{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}}));
}

TEST_F(HybridMachine, TermsGoWhereTheirFormatsSay) {
  const Event event = one("CPU_CORE/event=0x1C2,umask=2,inv,ldlat=30,period=1000/u");
  EXPECT_EQ(event.codes, (Codes{{4, 0x1'0080'02c2, 30, 0, big}}));
  EXPECT_EQ(std::tie(event.period, event.kernel), std::tuple(1000U, false));
  EXPECT_EQ(one("imc/config=7/").codes, (Codes{{20, 7, 0, 0, {Cpu{0}}}}));
  EXPECT_TRUE(fails_with("fits in config:0-7", [&] { one("cpu_atom/event=256/"); }));
  EXPECT_TRUE(fails_with("its terms are event", [&] { one("cpu_atom/umask=1/"); }));
  EXPECT_TRUE(fails_with("no PMU 'gpu'", [&] { one("gpu/event=1/"); }));
}

TEST_F(HybridMachine, CommasInTermsAndGroupsDoNotSplit) {
  const auto events = parser.parse("{cycles, cpu_core/event=1,umask=2/}:uP,SCHED:*, {faults,cs}");
  std::vector<std::pair<std::string, unsigned>> seen;
  seen.reserve(events.size());
  for (const Event& event : events) seen.emplace_back(event.name_with_modifier(), event.group);
  EXPECT_EQ(seen, (decltype(seen){{"cycles:u", 1},
                                  {"cpu_core/event=1,umask=2/:u", 1},
                                  {"sched:sched_switch", 0},
                                  {"sched:sched_waking", 0},
                                  {"page-faults", 2},
                                  {"context-switches", 2}}));
  EXPECT_EQ(events[0].precision, 1U);
  EXPECT_EQ(std::tie(events[2].codes[0].config, events[2].period), std::tuple(300U, 1U));
  EXPECT_EQ(one("sched:sched_switch:100").period, 100U);
  EXPECT_TRUE(fails_with("did you mean sched:sched_switch", [&] { one("sched:sched_swich"); }));
  EXPECT_TRUE(fails_with("closing brace", [&] { one("{cycles"); }));
}

TEST(Events, InCountingTheSecondFieldIsTheUnitMask) {
  const Event event = EventParser(EventUse::kCounting).parse("INST_RETIRED:0x0:0:1").at(0);
  EXPECT_EQ(std::tuple(event.name_with_modifier(), event.period), std::tuple("instructions:u", 0U));
}

TEST(Events, OprofilesFormGivesPeriodAndModes) {
  const Event event = parse_event("cpu_CLK_unhalted:100000:0x00:0:1");
  EXPECT_EQ(event.name, "cycles");

  EXPECT_EQ(event.period, 100000U);
  EXPECT_EQ(event.name_with_modifier(), "cycles:u");
  EXPECT_EQ(parse_event("R01C2:k").codes.front().config, 0x1c2U);
  EXPECT_EQ(parse_event("llc-store-misses").codes.front().config & 0xffffffff, 0x10102U);
}

TEST(Events, MistakesNameTheirCure) {
  EXPECT_TRUE(fails_with("did you mean cycles", [] { parse_event("cylces"); }));
  EXPECT_TRUE(fails_with("neither", [] { parse_event("cycles:10:0:0:0"); }));
  EXPECT_TRUE(fails_with("from 10000", [] { parse_event("cpu-clock:1"); }));
  EXPECT_TRUE(fails_with("twice", [] { EventParser().parse("faults,page-faults"); }));
}

TEST(Attributes, PeriodFieldIsAskedForOnlyInFrequencyMode) {
  const perf_event_attr by_rate = attributes_of("page-faults");
  EXPECT_EQ(by_rate.sample_freq, 997U);
  EXPECT_NE(by_rate.sample_type & PERF_SAMPLE_PERIOD, 0U);
  const perf_event_attr by_count = attributes_of("page-faults:100");
  EXPECT_EQ(by_count.sample_period, 100U);
  EXPECT_EQ(by_count.sample_type & PERF_SAMPLE_PERIOD, 0U);
}

TEST(Attributes, OldKernelIsAskedForNothingNew) {
  const SamplingOptions old{.features = {false, false, false}};
  const perf_event_attr sampling = attributes_of("cycles", old);
  EXPECT_EQ(sampling.sample_type & perf_abi::kSampleCgroup, 0U);
  EXPECT_EQ(sampling.read_format & perf_abi::kFormatLost, 0U);
  const perf_event_attr tracking = tracking_attributes(old);
  const perf_abi::Flags flags = perf_abi::flags_of(tracking);
  EXPECT_FALSE(flags.cgroup || tracking.ksymbol || flags.build_id);
}

TEST(Refusals, NameTheSmallestChange) {
  const auto says = [](std::string_view words, int code, const char* event,
                       std::optional<Tid> thread, const Restrictions& restrictions) {
    const Event refused = parse_event(event);
    return explain({code, &refused}, thread, restrictions).find(words) != std::string::npos;
  };
  EXPECT_TRUE(says("paranoid=0", EACCES, "cycles", std::nullopt, {.paranoid = 2}));
  EXPECT_TRUE(says("paranoid=1", EACCES, "cycles:k", Tid{5}, {.paranoid = 2}));
  EXPECT_TRUE(says("paranoid=2", EACCES, "cycles:u", Tid{5}, {.paranoid = 3}));
  EXPECT_TRUE(says("paranoid=2", EACCES, "cycles:u", Tid{5}, {.paranoid = 4}));
  const Restrictions service{.paranoid = 3, .has_only_perfmon = true};
  EXPECT_TRUE(says("paranoid=2", EACCES, "cycles", std::nullopt, service));
  EXPECT_FALSE(says("paranoid=0", EACCES, "cycles", std::nullopt, service));
  EXPECT_TRUE(says("another user's", EACCES, "cycles:u", Tid{5}, {.paranoid = 2}));
  EXPECT_TRUE(says("--cap-add=PERFMON", EPERM, "cycles", Tid{5}, {.seccomp = true}));
}

}  // namespace
}  // namespace opsample
