// The formulas are the vendors': Intel's Top-down Microarchitecture Analysis metrics and its manual
// on PERF_METRICS, the pipeline utilization tables of AMD's Processor Programming References, and
// the telemetry specifications of Arm's cores.

#include "libsample/events/topdown_models.h"

#include <array>

namespace opsample {
namespace {

// The processor divides its slots itself. On large cores these can only be counted, behind `slots`.
constexpr auto kIntelMetrics = std::to_array<TopDownEvent>({{"retired", "topdown-retiring"},
                                                            {"wasted", "topdown-bad-spec"},
                                                            {"starved", "topdown-fe-bound"},
                                                            {"stalled", "topdown-be-bound"}});
constexpr std::string_view kOfIntelMetrics =
    "slots = retired + wasted + starved + stalled; retiring = retired / slots;"
    "bad_speculation = wasted / slots; frontend_bound = starved / slots;"
    "backend_bound = stalled / slots";

// The same on general counters, which can be sampled.
constexpr auto kIntelGeneral = std::to_array<TopDownEvent>({
    {"slots", "event=0xa4,umask=1"},    // TOPDOWN.SLOTS_P
    {"retired", "event=0xc2,umask=2"},  // UOPS_RETIRED.SLOTS
    {"starved", "event=0x9c,umask=1"},  // IDQ_UOPS_NOT_DELIVERED.CORE
    {"stalled", "event=0xa4,umask=2"},  // TOPDOWN.BACKEND_BOUND_SLOTS
});
constexpr std::string_view kOfIntelGeneral =
    "retiring = retired / slots; frontend_bound = starved / slots; backend_bound = stalled / slots;"
    "bad_speculation = 1 - retiring - frontend_bound - backend_bound";

// The last two are needed only where two threads share a core.
constexpr auto kSkylakeEvents = std::to_array<TopDownEvent>({
    {"cycles", "event=0x3c"},
    {"issued", "topdown-slots-issued"},
    {"retired", "topdown-slots-retired"},
    {"starved", "topdown-fetch-bubbles"},
    {"recovering", "topdown-recovery-bubbles"},
    {"alone", "event=0x3c,umask=2", 1},      // CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE
    {"reference", "event=0x3c,umask=1", 1},  // CPU_CLK_UNHALTED.REF_XCLK
});
constexpr std::string_view kOfSkylake =
    "retiring = retired / slots; frontend_bound = starved / slots;"
    "bad_speculation = (issued - retired + 4 * recovering / threads) / slots;"
    "backend_bound = 1 - retiring - frontend_bound - bad_speculation";

constexpr auto kZenEvents = std::to_array<TopDownEvent>({
    {"cycles", "event=0x76"},               // ls_not_halted_cyc
    {"issued", "event=0xaa,umask=7"},       // de_src_op_disp.all
    {"retired", "event=0xc1"},              // ex_ret_ops
    {"starved", "event=0x1a0,umask=1"},     // de_no_dispatch_per_slot.no_ops_from_frontend
    {"stalled", "event=0x1a0,umask=0x1e"},  // de_no_dispatch_per_slot.backend_stalls
});
constexpr std::string_view kOfZen =
    "slots = width * cycles; retiring = retired / slots;"
    "bad_speculation = (issued - retired) / slots; frontend_bound = starved / slots;"
    "backend_bound = stalled / slots";
constexpr std::string_view kZenNote = "The rest of the slots went to the core's other thread.";

constexpr std::array<TopDownEvent, 7> neoverse_events(TopDownEvent flushes) {
  return {{{"cycles", "event=0x11"},   // CPU_CYCLES
           {"issued", "event=0x3b"},   // OP_SPEC
           {"retired", "event=0x3a"},  // OP_RETIRED
           {"empty", "event=0x3f"},    // STALL_SLOT
           {"starved", "event=0x3e"},  // STALL_SLOT_FRONTEND
           {"stalled", "event=0x3d"},  // STALL_SLOT_BACKEND
           flushes}};
}
constexpr auto kNeoverseEvents = neoverse_events({"flushes", "event=0x10"});  // BR_MIS_PRED
constexpr auto kNeoverse3Events =
    neoverse_events({"flushes", "event=0x8162"});  // STALL_FRONTEND_FLUSH
// A flush costs `front` cycles that pass for the front end's, and `back` for the back end's. Before
// r0p3, N2 counts one slot too many in each cycle.
constexpr std::string_view kOfNeoverse =
    "slots = width * cycles; used = 1 - (empty - too_many * cycles) / slots;"
    "retiring = retired / issued * used;"
    "bad_speculation = (1 - retired / issued) * used + (front + back) * flushes / cycles;"
    "frontend_bound = (starved - too_many * cycles) / slots - front * flushes / cycles;"
    "backend_bound = stalled / slots - back * flushes / cycles";

constexpr TopDownModel zen(std::string_view id, std::string_view title, std::string_view cpu_ids,
                           std::string_view constants) {
  return {.id = id,
          .title = title,
          .cpu_ids = cpu_ids,
          .events = kZenEvents,
          .constants = constants,
          .formulas = kOfZen,
          .note = kZenNote};
}

constexpr TopDownModel neoverse(std::string_view id, std::string_view title,
                                std::string_view cpu_ids, std::string_view constants,
                                std::span<const TopDownEvent> events = kNeoverseEvents) {
  return {.id = id,
          .title = title,
          .cpu_ids = cpu_ids,
          .events = events,
          .constants = constants,
          .formulas = kOfNeoverse};
}

constexpr auto kModels = std::to_array<TopDownModel>({
    {.id = "metrics",
     .title = "Intel since Ice Lake",
     .pmu_event = "slots",
     .only_for = EventUse::kCounting,
     .leader = "slots",
     .events = kIntelMetrics,
     .formulas = kOfIntelMetrics},
    {.id = "icelake",
     .title = "Intel since Ice Lake",
     .pmu_event = "slots",
     .events = kIntelGeneral,
     .formulas = kOfIntelGeneral,
     .note = "On a hybrid processor, only the performance cores are sampled."},
    {.id = "atom",
     .title = "Intel's efficient cores since Tremont",
     .pmu_event = "topdown-be-bound",
     .events = kIntelMetrics,
     .formulas = kOfIntelMetrics},
    {.id = "skylake-smt",
     .title = "Intel before Ice Lake, with Hyper-Threading",
     .pmu_event = "topdown-recovery-bubbles",
     .pmu_terms = "event=0xd,*any=1*",
     .events = kSkylakeEvents,
     .constants = "threads = 2; slots = 4 * cycles / 2 * (1 + alone / reference)",
     .formulas = kOfSkylake},
    {.id = "skylake",
     .title = "Intel before Ice Lake",
     .pmu_event = "topdown-recovery-bubbles",
     .pmu_terms = "event=0xd,*",
     .events = std::span(kSkylakeEvents).first(5),
     .constants = "threads = 1; slots = 4 * cycles",
     .formulas = kOfSkylake},
    zen("zen4", "AMD Zen 4", "AuthenticAMD-19-[167a]?", "width = 6"),
    zen("zen5", "AMD Zen 5 and later", "AuthenticAMD-1a-*", "width = 8"),
    neoverse("v1", "Arm Neoverse V1", "0x41-0xd40-*",
             "width = 8; front = 4; back = 0; too_many = 0"),
    neoverse("n2-early", "Arm Neoverse N2 before r0p3", "0x41-0xd49-r0p[012] 0x6d-0xd49-r0p0",
             "width = 5; front = 1; back = 3; too_many = 1"),
    neoverse("n2", "Arm Neoverse N2", "0x41-0xd49-*",
             "width = 5; front = 1; back = 3; too_many = 0"),
    neoverse("v2", "Arm Neoverse V2", "0x41-0xd4f-*",
             "width = 8; front = 1; back = 3; too_many = 0"),
    neoverse("n3", "Arm Neoverse N3", "0x41-0xd8e-*",
             "width = 5; front = 1; back = 0; too_many = 0", kNeoverse3Events),
    neoverse("v3", "Arm Neoverse V3", "0x41-0xd8[34]-*",
             "width = 10; front = 1; back = 0; too_many = 0", kNeoverse3Events),
});

}  // namespace

std::span<const TopDownModel> topdown_models() { return kModels; }

}  // namespace opsample
