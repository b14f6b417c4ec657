#include "opctl/control/self_test/other_recordings.h"

#include <limits>

#include "libsample/base/scratch_folder.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/program.h"
#include "libsample/control/installed_programs.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"
#include "opctl/control/self_test/workload.h"

namespace opsample::self_test {
namespace {

constexpr SliceId kLastSlice{std::numeric_limits<std::int64_t>::max()};

// operf explains what the machine doesn't permit before it starts, and that is no wrong result.
Finding record_and_judge(const std::string& workload, const char* option, const char* job,
                         const std::function<Finding(const SessionReader&)>& judge_session) {
  const auto operf = find_sibling("operf");
  if (!operf) return {Verdict::kSkipped, "operf is not installed here"};
  std::optional<ScratchFolder> folder;
  try {
    folder.emplace();
    const CapturedRun run = run_and_capture(
        {*operf, "--event=cpu-clock", option, "--session-dir=" + folder->path(), workload, job});
    if (run.errors.find("--heap can't see") != std::string::npos)
      return {Verdict::kSkipped,
              "the workload is linked statically; --heap works on other programs"};
    if (run.status == 0)
      return judge_session(SessionReader(session_path(folder->path(), kCurrentSession)));
    const bool has_started = run.errors.find("Profiler started") != std::string::npos;
    return {has_started ? Verdict::kWrong : Verdict::kSkipped, failure_in(run.errors)};
  } catch (const Error& error) {
    return {folder ? Verdict::kWrong : Verdict::kSkipped, error.what()};
  }
}

std::uint64_t weight_of(const SessionReader& session, EventKind kind) {
  std::set<EventId> events;
  session.for_each<EventRow>([&](const EventRow& row) {
    if (row.kind == kind) events.insert(row.id);
  });
  std::uint64_t weight = 0;
  session.for_each_count({}, kLastSlice, [&](const CountRow& row) {
    if (events.contains(row.key.event) && row.key.state != ThreadState::kRunnable)
      weight += row.cost.weight;
  });
  return weight;
}

Verdict verdict_of(bool is_right) { return is_right ? Verdict::kRight : Verdict::kWrong; }

}  // namespace

// A busy machine can make a wait longer, though not longer than the recording.
Finding check_waits(const std::string& workload) {
  return record_and_judge(workload, "--off-cpu", "sleep", [](const SessionReader& session) {
    const Nanoseconds waited(weight_of(session, EventKind::kWaits));
    const RunRow run = session.rows<RunRow>().at(0);
    return Finding{verdict_of(waited >= kSleep * 9 / 10 && waited <= run.ended - run.started),
                   fmt::format("off-cpu: blocked for {} in a sleep of {}", format_duration(waited),
                               format_duration(kSleep))};
  });
}

Finding check_heap(const std::string& workload) {
  return record_and_judge(workload, "--heap=1", "allocate", [](const SessionReader& session) {
    const std::uint64_t bytes = weight_of(session, EventKind::kAllocatedBytes);
    const std::uint64_t expected = kBlocks * kBlockSize;
    // The libraries allocate a little too.
    return Finding{
        verdict_of(bytes >= expected && bytes <= expected + expected / 20),
        fmt::format("heap-allocated: {}, {} expected", format_size(bytes), format_size(expected))};
  });
}

Finding check_system_calls(const std::string& workload) {
  return record_and_judge(workload, "--syscalls", "call", [](const SessionReader& session) {
    std::uint64_t calls = 0;
    session.for_each_operation({}, kLastSlice, [&](const OperationRow& row) {
      if (row.key.name == "getppid") calls += row.cost.sums.calls;
    });
    return Finding{verdict_of(calls == kCalls),
                   fmt::format("syscalls: {} of getppid, {} expected", calls, kCalls)};
  });
}

}  // namespace opsample::self_test
