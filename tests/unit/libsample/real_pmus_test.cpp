// Sampling and counting on models of the PMUs that users have.

#include <gmock/gmock.h>

#include "libsample/events/negotiation.h"
#include "opctl/ocount/counters.h"
#include "tests/unit/pmu_models.h"

namespace opsample {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Tid kCommand{77};

struct Sampling {
  const char* events = "";
  std::optional<Tid> thread{};
  bool with_stacks = false;
};

struct Sampled {
  std::set<std::string> opened;  // such as "cycles on cpu:pp"
  std::vector<std::string> notices;
};

// Negotiates, and then opens every event on every CPU with no second try, as the daemon does.
Sampled sample(const MachineModel& machine, const Sampling& wanted) {
  const std::string folder = machine.pmu_folder();
  EventParser parser(EventUse::kSampling, folder);
  std::vector<Event> events = parser.parse(wanted.events);
  const Trial trial{EventUse::kSampling, wanted.thread, machine.cpus, wanted.with_stacks, &machine};
  Sampled result{{}, fit_sampled_events(events, parser, trial, {.pmu_folder = folder.c_str()})};
  for (const Cpu cpu : machine.cpus) {
    for (const std::span<Event> group : groups_of(events)) {
      std::vector<Fd> members;
      for (const Event& event : group) {
        const int leader = members.empty() ? kNoGroup : members.front().get();
        members.push_back(machine.open(sampling_attributes(event, *event.code_for(cpu), {}),
                                       wanted.thread, cpu, leader));
        if (!members.back()) throw errno_error("{} on CPU {}", event.name, raw(cpu));
        const ModelEvent& opened = machine.event_of(members.back());
        result.opened.insert(fmt::format("{} on {}:{}", event.name,
                                         opened.pmu == nullptr ? "software" : opened.pmu->name,
                                         std::string(opened.attr.precise_ip, 'p')));
      }
    }
  }
  return result;
}

struct NamedMachine {
  const char* name;
  std::vector<ModelPmu> pmus;
  bool has_cache_events = true;
};

void PrintTo(const NamedMachine& machine, std::ostream* out) { *out << machine.name; }  // NOLINT

class EveryMachine : public testing::TestWithParam<std::tuple<NamedMachine, bool>> {
 protected:
  EveryMachine() {
    machine.is_root = std::get<bool>(GetParam());
    if (!machine.is_root) thread = kCommand;
  }

  std::vector<const char*> event_lists() const {
    std::vector lists{"cycles,instructions", "{cycles,instructions}", "{cycles,page-faults}"};
    if (std::get<NamedMachine>(GetParam()).has_cache_events) {
      lists.insert(lists.end(), {"cache-references,cache-misses", "branches,branch-misses",
                                 "{cycles,cache-misses}"});
    }
    return lists;
  }

  MachineModel machine{std::get<NamedMachine>(GetParam()).pmus};
  std::optional<Tid> thread;
};

INSTANTIATE_TEST_SUITE_P(
    AsRootAndAsUser, EveryMachine,
    testing::Combine(
        testing::Values(NamedMachine{"Skylake", MachineModel::skylake()},
                        NamedMachine{"Alder Lake", MachineModel::alder_lake()},
                        NamedMachine{"Zen, 6.1", MachineModel::zen(Linux::k6_1)},
                        NamedMachine{"Zen, 6.12", MachineModel::zen(Linux::k6_12)},
                        NamedMachine{"big.LITTLE, 6.1", MachineModel::big_little(Linux::k6_1)},
                        NamedMachine{"big.LITTLE, 6.12", MachineModel::big_little(Linux::k6_12)},
                        NamedMachine{"M1, 6.1", MachineModel::apple_m1(Linux::k6_1), false},
                        NamedMachine{"M1, 6.12", MachineModel::apple_m1(Linux::k6_12), false}),
        testing::Bool()));

TEST_P(EveryMachine, DefaultEventIsCyclesAndWithStacksItIsNotPrecise) {
  EXPECT_THAT(sample(machine, {"", thread}).opened, Each(testing::StartsWith("cycles on ")));
  const Sampled with_stacks = sample(machine, {"", thread, true});
  EXPECT_THAT(with_stacks.opened, Each(testing::MatchesRegex("cycles on .*:")));
  EXPECT_EQ(with_stacks.notices.size(), machine.is_root ? 0U : 1U);
}

TEST_P(EveryMachine, PresetsAndGroupsAreSampledOnEveryCpu) {
  for (const char* events : event_lists())
    EXPECT_GE(sample(machine, {events, thread}).opened.size(), 2U) << events;
}

TEST_P(EveryMachine, AThreadIsCountedOnceOnEveryCpu) {
  for (const char* list : event_lists()) {
    std::vector<Event> events = EventParser(EventUse::kCounting, machine.pmu_folder()).parse(list);
    Counters counters(events, {{kCommand}}, {.cpus = machine.cpus, .opener = &machine});
    const std::vector<Count> counts = counters.take();
    ASSERT_EQ(counts.size(), 2U);
    for (const Count& count : counts) {
      EXPECT_EQ(std::tuple(count.problem, count.value, count.running_share),
                std::tuple("", machine.cpus.size() * MachineModel::kCountOnEachCpu, 1))
          << count.event->name << " in " << list;
    }
  }
}

TEST_P(EveryMachine, GroupThatCannotFitIsRefusedAtOnce) {
  const char* events = "{r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd}";
  EXPECT_TRUE(fails_with("too few counters", [&] { sample(machine, {events, thread}); }));
}

TEST(Intel, EachEventIsAsPreciseAsItCanBeAndAGroupStepsDownTogether) {
  const MachineModel machine(MachineModel::skylake());
  EXPECT_THAT(sample(machine, {"cycles,cache-misses"}).opened,
              ElementsAre("cache-misses on cpu:", "cycles on cpu:ppp"));
  EXPECT_THAT(sample(machine, {"{cycles,instructions}"}).opened,
              ElementsAre("cycles on cpu:pp", "instructions on cpu:pp"));
  EXPECT_THAT(sample(machine, {"{cycles,cache-misses}"}).opened,
              ElementsAre("cache-misses on cpu:", "cycles on cpu:"));
}

TEST(Intel, PrecisionThatTheUserWritesIsKeptWithStacksAndItsLossIsTold) {
  const MachineModel machine(MachineModel::skylake());
  const Sampled granted = sample(machine, {"cycles:pp", {}, true});
  EXPECT_THAT(granted.opened, ElementsAre("cycles on cpu:pp"));
  EXPECT_THAT(granted.notices, IsEmpty());
  EXPECT_THAT(sample(machine, {"cache-misses:p"}).notices,
              ElementsAre(HasSubstr("cache-misses is sampled without :p")));
}

TEST(Intel, HybridCpuHasOneEventOnBothKindsOfCore) {
  EXPECT_THAT(sample(MachineModel(MachineModel::alder_lake()), {"cache-misses"}).opened,
              ElementsAre("cache-misses on cpu_atom:ppp", "cache-misses on cpu_core:ppp"));
}

TEST(Amd, CyclesAloneUseIbsAndInAGroupStayOnTheCore) {
  const MachineModel machine(MachineModel::zen(Linux::k6_1));
  EXPECT_THAT(sample(machine, {"cycles"}).opened, ElementsAre("cycles on ibs_op:pp"));
  for (const char* group : {"{cycles,instructions}", "{instructions,cycles}"}) {
    EXPECT_THAT(sample(machine, {group}).opened,
                ElementsAre("cycles on cpu:", "instructions on cpu:"));
  }
  // IBS can't leave out the kernel, and before Linux 6.2 it can't follow a thread.
  EXPECT_THAT(sample(machine, {"cycles:u"}).opened, ElementsAre("cycles on cpu:"));
  EXPECT_THAT(sample(machine, {"cycles", kCommand}).opened, ElementsAre("cycles on cpu:"));
}

TEST(Arm, GenericEventReachesEachKindOfCoreWithoutTheExtendedType) {
  EXPECT_THAT(
      sample(MachineModel(MachineModel::big_little(Linux::k6_1)), {"cache-misses", {}, true})
          .opened,
      ElementsAre("cache-misses on armv8_cortex_a53:", "cache-misses on armv8_cortex_a72:"));
}

TEST(Apple, EventThatItLacksIsRefusedForThatReason) {
  MachineModel machine(MachineModel::apple_m1(Linux::k6_1));
  EXPECT_TRUE(fails_with("its PMU has no such event", [&] { sample(machine, {"cache-misses"}); }));
  machine.is_root = false;
  EXPECT_TRUE(fails_with("paranoid=0", [&] { sample(machine, {"cycles:u"}); }));
  EXPECT_THAT(sample(machine, {"", kCommand}).notices, Contains(HasSubstr("user space only")));
}

}  // namespace
}  // namespace opsample
