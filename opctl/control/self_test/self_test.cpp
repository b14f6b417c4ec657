#include "opctl/control/self_test/self_test.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>

#include "config.h"
#include "libsample/base/scratch_folder.h"
#include "libsample/base/signals.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/control/daemon_client.h"
#include "libsample/control/installed_programs.h"
#include "libsample/control/settings.h"
#include "libsample/store/session_paths.h"
#include "opctl/control/self_test/checks.h"
#include "opctl/control/self_test/other_recordings.h"
#include "opctl/control/self_test/workload.h"
#include "opctl/ocount/counters.h"

namespace opsample {
namespace self_test {
namespace {

namespace fs = std::filesystem;

// The user has pressed Ctrl-C.
struct Interrupted {};

ChildExit run_to_the_end(Child& workload) {
  const int failure = workload.start();
  const ChildExit exit = workload.wait();
  if (failure != 0) throw Restricted("cannot run the workload: {}", errno_text(failure));
  if (exit.status == 128 + SIGINT) throw Interrupted{};
  if (exit.status != 0) throw Error("the workload ended early, with status {}", exit.status);
  return exit;
}

struct SampledFindings {
  Finding sampling;
  Finding shares;
  Finding names;
  Finding stacks;
  Finding kernel_names;
  std::string cpu_model{};
  std::vector<std::string> notices{};
};

SampledFindings without_samples(Finding sampling) {
  const Finding rest{Verdict::kSkipped, "it needs sampling"};
  return {std::move(sampling), rest, rest, rest, rest};
}

SampledFindings judge_recording(const std::string& folder, const std::string& program,
                                const ChildExit& exit) {
  const Observations seen = observe(session_path(folder, kCurrentSession), program);
  const auto with_event = [&](Finding finding) {
    if (finding.verdict != Verdict::kSkipped) {
      finding.detail =
          fmt::format("{}{}: {}", seen.event.name, seen.event.kernel ? "" : ":u", finding.detail);
    }
    return finding;
  };
  Finding names{Verdict::kSkipped, "opreport is not installed here"};
  if (const auto opreport = find_sibling("opreport")) {
    names = check_names(
        seen, run_and_capture({*opreport, "-l", "--no-header", "--session-dir=" + folder}));
  }
  return {with_event(check_sampling(seen, exit)),
          with_event(check_shares(seen)),
          with_event(names),
          with_event(check_stacks(seen)),
          with_event(check_kernel_names(seen)),
          seen.run.cpu_model};
}

// As `operf -g` does it, with the event that it would pick.
SampledFindings try_to_sample(const std::string& program) {
  DaemonClient daemon = DaemonClient::spawn();
  try {
    const ScratchFolder folder;
    Child workload({program, "sample"});
    Settings settings;
    settings.callgraph = kDeepestStack;
    const Reply launched = daemon.call({.action = Action::kLaunch,
                                        .launch = {.directory = folder.path(),
                                                   .settings = settings.to_text(),
                                                   .target = "the self-test",
                                                   .command = workload.pid()}});
    const ChildExit exit = run_to_the_end(workload);
    daemon.call({.action = Action::kShutdown});
    daemon.wait_for_exit();
    SampledFindings findings = judge_recording(folder.path(), program, exit);
    findings.notices = launched.notices;
    return findings;
  } catch (const DaemonGone&) {
    return without_samples({Verdict::kWrong, "the daemon crashed"});
  } catch (const Restricted& error) {
    return without_samples({Verdict::kSkipped, error.what()});
  } catch (const Error& error) {
    return without_samples({Verdict::kWrong, error.what()});
  }
}

// As `ocount` does it.
std::vector<Count> count(std::vector<Event>& events, const std::string& program, const char* job) {
  Child workload({program, job});
  Counters counters(events, {{main_thread_of(workload.pid())}}, {.starts_at_exec = true});
  run_to_the_end(workload);
  return counters.take();
}

Finding try_to_count(const std::string& program) {
  try {
    std::vector<Event> events =
        EventParser(EventUse::kCounting).parse("instructions:u,page-faults:u");
    const std::array expected{kInstructionsATurn * kCountedTurns, kTouchedPages};
    const std::vector<Count> overhead = count(events, program, "nothing");
    const std::vector<Count> counts = count(events, program, "count");
    Finding all{Verdict::kSkipped, counts.back().problem};
    std::vector<std::string> details;
    std::string unjudged;
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (expected.at(i) == 0) continue;
      // A counter that was shared with another program gives only an estimate.
      if (!counts[i].problem.empty() || counts[i].running_share < 0.99) {
        const std::string_view problem = counts[i].problem;
        unjudged = fmt::format(
            "; {} not checked ({})", events[i].name,
            problem.empty() ? "its counter was shared" : problem.substr(0, problem.find(';')));
        continue;
      }
      const Finding one = check_count(events[i].name_with_modifier(),
                                      counts[i].value - overhead[i].value, expected.at(i));
      if (all.verdict != Verdict::kWrong) all.verdict = one.verdict;
      details.push_back(one.detail);
      all.detail = join(details, "; ") + unjudged;
    }
    return all;
  } catch (const Restricted& error) {
    return {Verdict::kSkipped, error.what()};
  } catch (const Error& error) {
    return {Verdict::kWrong, error.what()};
  }
}

std::string describe_machine(const std::string& cpu_model) {
  utsname system{};
  ::uname(&system);
  return fmt::format(
      "{} {} on Linux {}, {}, {}{}; as {}, with kernel.perf_event_paranoid={}", PACKAGE_NAME,
      PACKAGE_VERSION, system.release, system.machine, counted(online_cpus().size(), "CPU"),
      cpu_model.empty() ? "" : " (" + cpu_model + ")", ::geteuid() == 0 ? "root" : "a user",
      Restrictions::of_this_process().paranoid);
}

int check_all() {
  const std::string workload = find_helper("opsample-self-test");
  const SampledFindings sampled = try_to_sample(workload);
  const Finding counting = try_to_count(workload);

  std::string text =
      fmt::format("\nSelf-test of {}\n", printable(describe_machine(sampled.cpu_model)));
  std::array<unsigned, 3> tally{};
  for (const auto& [what, finding] : {std::pair("Sampling", sampled.sampling),
                                      {"Shares", sampled.shares},
                                      {"Names", sampled.names},
                                      {"Stacks", sampled.stacks},
                                      {"Counting", counting},
                                      {"Kernel names", sampled.kernel_names},
                                      {"Waits", check_waits(workload)},
                                      {"Heap", check_heap(workload)},
                                      {"System calls", check_system_calls(workload)}}) {
    constexpr std::array kWords{"ok", "WRONG", "skipped"};
    const auto verdict = static_cast<std::size_t>(finding.verdict);
    text += fmt::format("{:20}{:9}{}\n", what, kWords.at(verdict), printable(finding.detail));
    ++tally.at(verdict);
  }
  for (const std::string& note : sampled.notices)
    text += fmt::format("Note: {}\n", printable(note));
  const auto [right, wrong, skipped] = tally;
  const bool is_unproven = sampled.sampling.verdict == Verdict::kSkipped;
  print(text + fmt::format("{} ok, {} wrong, {} skipped{}\n", right, wrong, skipped,
                           is_unproven ? "; profiling has not been shown to work" : ""));
  return wrong == 0 ? 0 : kExitFailure;
}

}  // namespace
}  // namespace self_test

int run_self_test() {
  // Ctrl-C then ends the workload alone, and this program is left to tidy up.
  const SignalQueue blocked{SIGINT};
  try {
    return self_test::check_all();
  } catch (const self_test::Interrupted&) {
    return 128 + SIGINT;
  }
}

}  // namespace opsample
