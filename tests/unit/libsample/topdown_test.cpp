// The top-down analysis, on models of each vendor's PMU. The expected shares were worked out from
// the published formulas, step by step as the comments show.

#include <gmock/gmock.h>

#include "libsample/events/negotiation.h"
#include "libsample/render/document.h"
#include "libsample/render/labels.h"
#include "opctl/ocount/counted_topdown.h"
#include "tests/unit/pmu_models.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

struct Processor {
  const char* name;
  std::vector<ModelPmu> pmus;
  std::string cpuinfo;
  std::map<std::uint64_t, std::uint64_t> counts;  // by the codes in the vendor's manual
  TopDownShares counted;
  TopDownShares sampled = counted;
};

void PrintTo(const Processor& processor, std::ostream* out) { *out << processor.name; }  // NOLINT

std::string amd_cpuinfo(int family, int model) {
  return fmt::format("vendor_id\t: AuthenticAMD\ncpu family\t: {}\nmodel\t\t: {}\n", family, model);
}

std::string arm_cpuinfo(int part, int revision = 0) {
  return fmt::format(
      "CPU implementer\t: 0x41\nCPU variant\t: 0x0\nCPU part\t: {:#x}\nCPU revision\t: {}\n", part,
      revision);
}

std::vector<Processor> intel_processors() {
  const std::map<std::uint64_t, std::uint64_t> skylake{
      {0x3c, 1000},    {0x10e, 1800},   {0x2c2, 1500}, {0x19c, 600},
      {0x100030d, 50}, {0x120030d, 80}, {0x23c, 25},   {0x13c, 100}};
  const std::map<std::uint64_t, std::uint64_t> newer{
      {0x400, 5000}, {0x8000, 2000}, {0x8100, 250}, {0x8200, 750}, {0x8300, 2000},
      {0x1a4, 5000}, {0x2c2, 2000},  {0x19c, 750},  {0x2a4, 2000}, {0xc2, 500},
      {0x73, 1000},  {0x71, 1500},   {0x74, 2000}};
  return {
      // 4000 slots; (1800 - 1500 + 4 * 50) / 4000 = 12.5%.
      {"Skylake", MachineModel::skylake(), "", skylake, {37.5, 12.5, 15, 35}},
      // 4 * 1000 / 2 * (1 + 25 / 100) = 2500 slots; (300 + 4 * 80 / 2) / 2500 = 18.4%. The back end
      // gets -2.4%, which is shown as none.
      {"Skylake SMT", MachineModel::skylake_with_hyper_threading(), "", skylake, {60, 18.4, 24, 0}},
      {"Ice Lake", MachineModel::ice_lake(), "", newer, {40, 5, 15, 40}},
      {"Gracemont", MachineModel::gracemont(), "", newer, {10, 20, 30, 40}},
      // Four large cores and two small ones: (4 * 2000 + 2 * 500) / 30000 = 30%.
      {"Alder Lake", MachineModel::alder_lake(), "", newer, {30, 10, 20, 40}, {40, 5, 15, 40}}};
}

std::vector<Processor> amd_processors() {
  const std::map<std::uint64_t, std::uint64_t> counts{
      {0x76, 1000}, {0x7aa, 2400}, {0xc1, 1800}, {0x1000001a0, 1200}, {0x100001ea0, 2100}};
  const auto zen = MachineModel::zen(Linux::k6_12);
  // 6000 and 8000 slots; 2400 - 1800 were wasted.
  return {{"Zen 4", zen, amd_cpuinfo(25, 17), counts, {30, 10, 20, 35}},
          {"Zen 5", zen, amd_cpuinfo(26, 2), counts, {22.5, 7.5, 15, 26.25}}};
}

std::vector<Processor> arm_processors() {
  const std::map<std::uint64_t, std::uint64_t> counts{{0x11, 1000}, {0x3b, 2000}, {0x3a, 1600},
                                                      {0x3f, 4000}, {0x3e, 1600}, {0x3d, 2400},
                                                      {0x10, 10},   {0x8162, 30}};
  const auto pmus = MachineModel::neoverse();
  // In each, 80% of what is issued retires, and 1% of the cycles have a mispredicted branch.
  return {// 8000 slots, half of them used: 10% + 4%, and 20% - 4%.
          {"V1", pmus, arm_cpuinfo(0xd40), counts, {40, 14, 16, 30}},
          {"V2", pmus, arm_cpuinfo(0xd4f), counts, {40, 14, 19, 27}},
          // 5000 slots, 20% used: 4% + 4%, 32% - 1%, and 48% - 3%.
          {"N2", pmus, arm_cpuinfo(0xd49, 3), counts, {16, 8, 31, 45}},
          // 1000 fewer are empty, so 40% are used; (1600 - 1000) / 5000 - 1% = 11%.
          {"N2 r0p0", pmus, arm_cpuinfo(0xd49), counts, {32, 12, 11, 45}},
          // 3% of the cycles follow a flush.
          {"N3", pmus, arm_cpuinfo(0xd8e), counts, {16, 7, 29, 48}},
          {"V3", pmus, arm_cpuinfo(0xd84), counts, {48, 15, 13, 24}}};
}

class TopDown : public testing::TestWithParam<Processor> {
 protected:
  TopDown() {
    machine.counts = GetParam().counts;
    machine.time_on_each_cpu = 10ms;
  }

  TopDownChoice choice(EventUse use) const {
    return choose_topdown(use, list_pmus(folder), cpu_id_in(GetParam().cpuinfo));
  }

  CountedTopDown count() {
    const auto [model, list] = choice(EventUse::kCounting);
    std::vector<Event> events = EventParser(EventUse::kCounting, folder).parse(list);
    Counters counters(events, {{Tid{77}}}, {.cpus = machine.cpus, .opener = &machine});
    CountTable table{"", "", model};
    for (Count& each : counters.take()) table.rows.push_back({std::move(each)});
    return topdown_of(table).at(0);
  }

  // One row of so many samples.
  Profile sample(std::uint64_t samples) {
    EventParser parser(EventUse::kSampling, folder);
    std::vector<Event> events = parser.parse(choice(EventUse::kSampling).events);
    fit_sampled_events(events, parser, {.cpus = machine.cpus, .opener = &machine},
                       {.pmu_folder = folder.c_str()});
    Profile profile;
    for (const Event& event : events) {
      const Cost cost{samples, machine.counts.at(event.code_for(Cpu{0})->config)};
      profile.entries.push_back({.column = profile.columns.size(), .cost = cost});
      profile.columns.push_back({{.name = event.name}, samples});
    }
    return profile;
  }

  MachineModel machine{GetParam().pmus};
  std::string folder = machine.pmu_folder();
};

INSTANTIATE_TEST_SUITE_P(Intel, TopDown, testing::ValuesIn(intel_processors()));
INSTANTIATE_TEST_SUITE_P(Amd, TopDown, testing::ValuesIn(amd_processors()));
INSTANTIATE_TEST_SUITE_P(Arm, TopDown, testing::ValuesIn(arm_processors()));

auto is_near(const TopDownShares& shares) {
  return testing::Pointwise(testing::DoubleNear(1e-9), shares);
}

TEST_P(TopDown, CountedSharesAreThoseOfThePublishedFormulas) {
  EXPECT_THAT(count().shares.value_or(TopDownShares{}), is_near(GetParam().counted));
  machine.time_on_each_cpu = 1ms;
  EXPECT_THAT(count().why_withheld, testing::HasSubstr("count for longer"));
}

TEST_P(TopDown, SampledSharesAreInEachRowAndInTheHeader) {
  const Profile profile = sample(200);
  std::vector<double> shares;
  for (const DerivedColumn& column : derived_columns(profile))
    shares.push_back(column.value(profile.total()).value_or(-1));
  EXPECT_THAT(shares, is_near(GetParam().sampled));
  const std::vector<std::string> header = total_lines(profile, profile.total());
  EXPECT_THAT(header, testing::Contains(testing::HasSubstr(
                          fmt::format("{:.1f}% retiring", GetParam().sampled.front()))));
  EXPECT_EQ(header.back(), kTopDownIsUntried);
  EXPECT_THAT(to_json(Document{profile, profile.total()}), testing::HasSubstr("retiring_percent"));

  const Profile few = sample(199);
  EXPECT_FALSE(derived_columns(few).front().value(few.total()));
  EXPECT_THAT(topdown_lines(few), testing::ElementsAre(testing::HasSubstr("too few samples")));
}

TEST(TopDownEvents, IntelsMetricsCannotBeSampledOrCountedWithoutSlots) {
  const MachineModel machine(MachineModel::ice_lake());
  const auto refusal = [&](EventUse use, const char* list) {
    std::vector<Event> events = EventParser(use, machine.pmu_folder()).parse(list);
    const auto refused = negotiate(events, {.use = use, .cpus = machine.cpus, .opener = &machine});
    return refused ? refused->code : 0;
  };
  EXPECT_EQ(refusal(EventUse::kCounting, "{slots,topdown-retiring}"), 0);
  EXPECT_EQ(refusal(EventUse::kCounting, "topdown-retiring"), EINVAL);
  EXPECT_EQ(refusal(EventUse::kSampling, "{slots,topdown-retiring}"), EINVAL);
}

TEST(TopDownEvents, OtherProcessorsAreOfferedIpc) {
  const std::vector<std::pair<std::vector<ModelPmu>, std::string>> lacking{
      {MachineModel::zen(Linux::k6_12), amd_cpuinfo(25, 1)},
      {MachineModel::neoverse(), arm_cpuinfo(0xd0c)},
      {{}, amd_cpuinfo(25, 17)}};
  for (const auto& each : lacking) {
    const MachineModel machine(each.first);
    EXPECT_THAT(
        [&] {
          choose_topdown(EventUse::kCounting, list_pmus(machine.pmu_folder()),
                         cpu_id_in(each.second));
        },
        testing::ThrowsMessage<Error>(testing::HasSubstr("--preset=ipc")));
  }
}

TEST(TopDownEvents, CountsThatContradictEachOtherGiveNoShares) {
  const TopDownModel& zen = *std::ranges::find(topdown_models(), "zen4", &TopDownModel::id);
  EXPECT_FALSE(topdown_shares(zen, std::vector<double>{0, 0, 0, 0, 0}));
  EXPECT_FALSE(topdown_shares(zen, std::vector<double>{100, 900, 900, 0, 0}));
}

}  // namespace
}  // namespace opsample
