#include "opctl/control/self_test/checks.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/attributes.h"
#include "opctl/control/self_test/workload.h"

namespace opsample::self_test {
namespace {

constexpr std::uint64_t kFewestSamples = 100;

Finding judge(bool is_right, std::string detail) {
  return {is_right ? Verdict::kRight : Verdict::kWrong, std::move(detail)};
}

template <class Test>
Cost cost_where(const Observations& seen, Test test) {
  Cost cost;
  for (const Observation& sample : seen.samples) {
    if (test(sample)) cost += sample.cost;
  }
  return cost;
}

const KnownCall* known_call(const Observation& sample) {
  const auto* call = std::ranges::find(kKnownCalls, sample.functions.front(), &KnownCall::function);
  return call == kKnownCalls.end() ? nullptr : call;
}

Cost cost_in(const Observations& seen, const KnownCall& call) {
  return cost_where(seen, [&](const Observation& sample) { return known_call(sample) == &call; });
}

// Nearly all of the workload's samples in user space belong in its two loops. If they aren't
// there, that is a wrong result, and not a lack of samples.
std::optional<Finding> why_loops_cannot_be_judged(const Observations& seen) {
  const std::uint64_t in_user_space =
      cost_where(seen, [](const Observation& sample) { return !sample.is_in_kernel; }).samples;
  const std::uint64_t in_loops = cost_where(seen, known_call).samples;
  if (in_user_space < kFewestSamples) {
    return Finding{
        Verdict::kSkipped,
        fmt::format("{} are too few to judge by; try again when the machine is less busy",
                    counted(in_user_space, "sample"))};
  }
  if (in_loops >= in_user_space / 10 * 8) return std::nullopt;
  return judge(false, fmt::format("only {} of {} samples are in the functions that ran", in_loops,
                                  in_user_space));
}

}  // namespace

Finding check_sampling(const Observations& seen, const ChildExit& workload) {
  const Nanoseconds time =
      workload.user_time + (seen.event.kernel ? workload.system_time : Nanoseconds{});
  const double expected =
      in_seconds(time - std::min(time, seen.throttled)) * static_cast<double>(seen.event.frequency);
  const std::uint64_t stored = cost_where(seen, [](const Observation&) { return true; }).samples;
  // Wide, since a virtual machine's CPU time can include time in which it didn't run.
  const double ratio = static_cast<double>(stored + seen.lost_samples) / expected;
  return judge(
      stored > 0 && ratio > 0.6 && ratio < 1.4,
      fmt::format("{}{} in {} of CPU time; about {:.0f} expected", counted(stored, "sample"),
                  seen.lost_samples > 0 ? fmt::format(" and {} lost", seen.lost_samples) : "",
                  format_duration(time), expected));
}

Finding check_shares(const Observations& seen) {
  if (auto problem = why_loops_cannot_be_judged(seen)) return *problem;
  const KnownCall& call = kKnownCalls.front();
  const Cost both = cost_where(seen, known_call);
  const double share = percent_of(cost_in(seen, call).weight, both.weight);
  // Five standard deviations, which chance exceeds once in two million runs.
  const double margin =
      500 * std::sqrt(call.share * (1 - call.share) / static_cast<double>(both.samples));
  return judge(std::abs(share - 100 * call.share) <= margin,
               fmt::format("{:.1f}% for a function that takes {:.0f}%; chance allows {:.1f} points",
                           share, 100 * call.share, margin));
}

Finding check_names(const Observations& seen, const CapturedRun& report) {
  if (auto problem = why_loops_cannot_be_judged(seen)) return *problem;
  if (report.status != 0)
    return judge(false, fmt::format("opreport failed: {}", trim(report.errors)));
  std::map<std::string_view, std::uint64_t> reported;
  for (std::string_view line : split(report.output, '\n')) {
    const auto samples = parse_integer<std::uint64_t>(take_word(line));
    reported[line.substr(line.rfind(' ') + 1)] += samples.value_or(0);
  }
  for (const KnownCall& call : kKnownCalls) {
    const std::uint64_t expected = cost_in(seen, call).samples;
    if (reported[call.function] == expected) continue;
    return judge(false,
                 fmt::format("opreport gives {} {}, but its addresses have {}", call.function,
                             counted(reported[call.function], "sample"), expected));
  }
  return judge(true, fmt::format("opreport names all {} samples of the two functions",
                                 cost_where(seen, known_call).samples));
}

Finding check_stacks(const Observations& seen) {
  if (kSampledRegisters == 0)
    return {Verdict::kSkipped, "on this architecture stacks need frame pointers"};
  if (auto problem = why_loops_cannot_be_judged(seen)) return *problem;
  std::uint64_t all = 0;
  std::uint64_t whole = 0;
  std::uint64_t wrong = 0;
  std::string cut_by;
  for (const Observation& sample : seen.samples) {
    const KnownCall* call = known_call(sample);
    // A daemon that falls behind gives up stacks, and says so.
    if (call == nullptr || sample.ending == StackEnding::kOverload) continue;
    const std::array expected{call->function, call->caller, kOuterFunction};
    const auto [end, found] = std::ranges::mismatch(expected, sample.functions);
    const bool is_whole = sample.ending == StackEnding::kWhole;
    all += sample.cost.samples;
    if (end != expected.end() && (is_whole || found != sample.functions.end())) {
      wrong += sample.cost.samples;
    } else if (is_whole) {
      whole += sample.cost.samples;
    } else {
      cut_by = fmt::format("; the others end in {}", to_text(sample.ending));
    }
  }
  if (all == 0)
    return {Verdict::kSkipped, "the daemon had no time for them; the machine is too busy"};
  if (wrong > 0) return judge(false, fmt::format("{} of {} have a false caller", wrong, all));
  return judge(whole >= all / 10 * 9,
               fmt::format("{} of {} are whole, with the right callers{}", whole, all, cut_by));
}

Finding check_kernel_names(const Observations& seen) {
  if (!seen.event.kernel) {
    return {
        Verdict::kSkipped,
        "the kernel may not be sampled; use sudo, or `sudo sysctl kernel.perf_event_paranoid=1`"};
  }
  if (!seen.kernel_problem.empty()) {
    return {Verdict::kSkipped,
            "/proc/kallsyms hides the kernel's addresses; use sudo, or `sudo sysctl "
            "kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`"};
  }
  const std::uint64_t all =
      cost_where(seen, [](const auto& one) { return one.is_in_kernel; }).samples;
  if (all < kFewestSamples / 4) {
    return {Verdict::kSkipped,
            fmt::format("{} in the kernel are too few to judge by", counted(all, "sample"))};
  }
  const std::uint64_t named =
      cost_where(seen, [](const Observation& sample) {
        return sample.is_in_kernel && std::ranges::any_of(sample.functions, [](const auto& name) {
                 return name.find("random") != std::string::npos;
               });
      }).samples;
  // The rest are from starting the program, and from reading the clock.
  return judge(named >= all / 2,
               fmt::format("{} of {} kernel samples are in getrandom, which the workload calls",
                           named, all));
}

Finding check_count(std::string_view event, double count, std::uint64_t expected) {
  return judge(std::abs(count / static_cast<double>(expected) - 1) < 0.03,
               fmt::format("{}: {:.0f} counted, {} expected", event, count, expected));
}

}  // namespace opsample::self_test
