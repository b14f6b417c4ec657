#include "opctl/ocount/counting.h"

#include "libsample/base/text.h"
#include "libsample/events/cpus.h"
#include "libsample/record/profiled_command.h"
#include "libsample/record/waiter.h"

namespace opsample {
namespace {

std::vector<CountedPlace> places_of(const Counting& counting, const Child* command) {
  std::vector<CountedPlace> places;
  if (counting.counts_command()) return {{main_thread_of(command->pid())}};
  if (counting.counts_cpus()) {
    for (const Cpu cpu : choose_cpus(counting.targets.cpus)) places.push_back({.cpu = cpu});
  }
  for (const Pid pid : counting.targets.pids) {
    const auto threads = list_directory(fmt::format("/proc/{}/task", raw(pid)));
    if (threads.empty()) throw Error("there is no process {}; see `ps -e`", raw(pid));
    for (const std::string& thread : threads)
      places.push_back({Tid{parse_integer<int>(thread).value_or(0)}});
  }
  for (const Tid tid : counting.targets.tids) {
    if (!open_directory(fmt::format("/proc/{}", raw(tid))))
      throw Error("there is no thread {}; see `ps -eL`", raw(tid));
    places.push_back({tid});
  }
  return places;
}

CountTable empty_table(const Counting& counting) {
  const char* place = counting.counts_cpus() ? "CPU" : "Task ID";
  const Settings& targets = counting.targets;
  std::string target = "the whole system";
  if (!targets.cpus.empty()) target = "the specified CPU(s)";
  if (!targets.pids.empty()) target = "the specified process(es)";
  if (!targets.tids.empty()) target = "the specified thread(s)";
  if (counting.counts_command()) target = find_program(counting.command.front()).value_or("");
  return {target, counting.by_place ? place : "", counting.topdown};
}

struct Outcome {
  int status = 0;
  bool was_interrupted = false;
};

// Passes on the counts of each interval; without intervals, the one is the whole run.
Outcome run_once(Counting& counting, const std::function<void(CountedRun)>& consume) {
  const auto command = counting.command.empty() ? nullptr : hold_command(counting.command, false);
  Waiter waiter(counting.targets, command.get());
  raise_descriptor_limit();
  const bool follows_threads = !counting.counts_cpus() && counting.targets.tids.empty();
  Counters counters(
      counting.events, places_of(counting, command.get()),
      {follows_threads, counting.with_children, counting.counts_command(), counting.by_place});
  const MonotonicTime began = monotonic_now();
  if (const int failure = command ? command->start() : 0)
    throw Error("cannot run {}: {}", counting.command.front(), errno_text(failure));

  const MonotonicTime end = counting.duration ? began + *counting.duration : MonotonicTime::max();
  MonotonicTime last = began;
  for (std::int64_t number = 1;; ++number) {
    const MonotonicTime next =
        counting.interval ? std::min(end, began + number * *counting.interval) : end;
    const bool goes_on = waiter.wait(next) == Waiter::Reason::kTimeIsUp && next < end;
    const MonotonicTime now = monotonic_now();
    consume({counters.take(), now - std::exchange(last, now)});
    if (!goes_on || counting.most_intervals == static_cast<std::uint64_t>(number)) break;
  }
  if (command && !waiter.exit()) let_go_of(*command);
  return {waiter.exit() ? waiter.exit()->status : 0, waiter.was_interrupted()};
}

}  // namespace

int count_events(Counting& counting, const std::function<void(const CountTable&)>& show) {
  if (const int status = counting.command.empty() ? 0 : check_command(counting.command.front()))
    return status;
  CountTable table = empty_table(counting);
  std::vector<CountedRun> runs;
  const auto consume = [&](CountedRun run) {
    if (!counting.interval) return runs.push_back(std::move(run));
    table.interval_end = wall_now();
    table.summarize({std::move(run)});
    show(table);
  };
  // A run that fails or is interrupted is the last: the others would not be like it.
  Outcome outcome;
  for (std::uint64_t done = 0;
       done < counting.repeats && outcome.status == 0 && !outcome.was_interrupted; ++done) {
    outcome = run_once(counting, consume);
  }
  if (!runs.empty()) {
    table.summarize(runs);
    show(table);
  }
  return outcome.status;
}

}  // namespace opsample
