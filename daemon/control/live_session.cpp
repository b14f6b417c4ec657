#include "daemon/control/live_session.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/heap/heap_analyzer.h"
#include "daemon/images/running_kernel.h"
#include "daemon/sources/live/describe_run.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/clock.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr auto kDrainInterval = 100ms;
// A file that has just been mapped is copied at its first sample, before a build can overwrite it.
constexpr auto kDrainAfterNewFile = 10ms;
// A record is stamped a moment before it is written, so the latest ones may still be incomplete.
constexpr auto kHoldBack = 2ms;
// Records that wait for a file may take this much memory. Past it, they do without the file.
constexpr std::size_t kMostHeldBytes = 128 << 20;
// After a shutdown or a save, a late copy has no second chance.
constexpr auto kLastWaitForCopies = 2s;

TrackingRules rules_for(const SamplingPlan& plan, const KernelSymbols* symbols) {
  return {.tree_root = plan.per_cpu ? plan.command : std::nullopt,
          .idle_code = symbols != nullptr ? symbols->idle_code() : decltype(symbols->idle_code()){},
          .in_pid_namespace = is_in_pid_namespace()};
}

std::optional<KernelSymbols> symbols_for(const SamplingPlan& plan) {
  // They are needed from the start only to know the idle loop, the causes of waits, and whether
  // a precise sample is in the function that was interrupted.
  if ((plan.waits && plan.waits->stacks) || plan.has_stacks_with_skid())
    return KernelSymbols::load();
  if (plan.is_system_wide()) return RunningKernel().with_idle_code();
  return std::nullopt;
}

std::vector<Range<RuntimeAddress>> kernel_functions_for(const SamplingPlan& plan,
                                                        const KernelSymbols* symbols) {
  std::vector<Range<RuntimeAddress>> ranges;
  if (symbols == nullptr || !plan.has_stacks_with_skid()) return ranges;
  for (const auto& function : symbols->functions_where([](auto) { return true; }))
    ranges.push_back(function.range);
  return ranges;
}

std::optional<WaitRules> wait_rules_for(const SamplingPlan& plan, const KernelSymbols* symbols) {
  if (!plan.waits) return std::nullopt;
  return WaitRules{static_cast<EventIndex>(plan.events.size()), WaitCauses(symbols),
                   plan.tids.empty()};
}

Recording::Setup setup_for(const SamplingPlan& plan, const Launch& launch,
                           const Settings& settings) {
  std::optional<KernelSymbols> loaded = symbols_for(plan);
  const KernelSymbols* symbols = loaded ? &*loaded : nullptr;
  PipelineRules rules{rules_for(plan, symbols), this_machine(),
                      settings.callgraph,       kernel_functions_for(plan, symbols),
                      settings.images,          wait_rules_for(plan, symbols)};
  if (plan.bpf) rules.bpf = plan.bpf->maps();
  if (plan.heap_distance != 0) rules.first_heap_event = plan.first_heap_event();
  if (plan.syscalls)
    rules.operations = {plan.event_of_calls(), plan.command, plan.bpf->maps().known_targets};
  return {describe_run(plan, launch),
          std::move(rules),
          std::move(loaded),
          launch.keep_previous,
          {settings.max_size, settings.keep}};
}

std::uint64_t own_resident_bytes() {
  const std::string status = read_kernel_file("/proc/self/status");
  std::string_view size = field_of(status, "VmRSS");
  return parse_integer<std::uint64_t>(take_word(size)).value_or(0) << 10;
}

}  // namespace

LiveSession::LiveSession(const SessionDirectory& directory, const Launch& launch,
                         const Settings& settings)
    : directory_(directory),
      settings_(launch.settings),
      source_(settings, launch, openers_),
      recording_(directory, source_.files(), setup_for(source_.plan(), launch, settings)) {
  // This thread and the urgent openers must get to a process's files while the process lives.
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), -10);
  source_.describe_system(pipeline_);
  openers_.wait_until([this] {
    source_.read_tracking(pipeline_);
    return !source_.is_scanning();
  });
  static_assert(SliceGrid::kNarrowWidth == Nanoseconds(bpf::kWindow));
  const MonotonicTime began = monotonic_now();
  pipeline_.begin_at(began);
  source_.align_with(began);
  sampling_ = launch.sample_at_once;
  pipeline_.set_sampling(sampling_);
  if (sampling_) start_sampling();
}

MonotonicTime LiveSession::deadline() const {
  const bool is_waiting =
      pipeline_.is_paused() || source_.is_waiting_for_files() || openers_.has_urgent_work();
  return is_waiting ? std::min(next_drain_, monotonic_now() + Openers::kSupervision) : next_drain_;
}

void LiveSession::service() {
  openers_.supervise();
  if (source_.take_system_changes(pipeline_) || monotonic_now() >= next_drain_ ||
      source_.samples_are_piling_up() || pipeline_.can_resume()) {
    drain();
  } else {
    source_.read_tracking(pipeline_);
  }
  openers_.signal_answers(pipeline_.is_paused());
  if (pipeline_.can_resume()) next_drain_ = monotonic_now();
  if (source_.take_new_files()) {
    next_drain_ = std::min(next_drain_, monotonic_now() + kDrainAfterNewFile);
  }
}

void LiveSession::drain(Meanwhile meanwhile) {
  const MonotonicTime now = monotonic_now();
  next_drain_ = now + kDrainInterval;
  pipeline_.set_wall_offset(wall_now().time_since_epoch() - monotonic_now().time_since_epoch());

  const MonotonicTime horizon = source_.read_rings(pipeline_, now - kHoldBack);
  if (meanwhile == Meanwhile::kGoOn) recording_.advance(horizon);
  const std::size_t held = pipeline_.release_stacks();
  holds_too_much_ = held > kMostHeldBytes;
  source_.hold_heap(pipeline_.is_paused() && held > kMostHeldBytes / 2);
  source_.release_rings(pipeline_);
  if (holds_too_much_) openers_.stop_waiting();
  if (pipeline_.is_commit_due() && sampling_) recording_.commit();
}

void LiveSession::drain_until(const std::function<bool()>& is_done, Meanwhile meanwhile) {
  for (openers_.signal_answers(true); !is_done();) {
    pollfd watched{source_.fd(), POLLIN, 0};
    ::poll(&watched, 1, pipeline_.can_resume() ? 0 : static_cast<int>(kHoldBack.count()));
    openers_.supervise();
    drain(meanwhile);
  }
}

// Afterwards, everything that happened before the call is in a closed slice.
void LiveSession::catch_up() {
  source_.read_counts(pipeline_);
  const MonotonicTime called = monotonic_now();
  drain_until([&] { return pipeline_.has_passed(called); });
  pipeline_.close_slice();
}

void LiveSession::wait_for_names(Meanwhile meanwhile) {
  recording_.ask_for_names();
  drain_until(
      [&] {
        return recording_.has_names() ||
               (holds_too_much_ && meanwhile == Meanwhile::kOnlyReadRings);
      },
      meanwhile);
}

void LiveSession::wait_for_stuck_copies() {
  const MonotonicTime deadline = monotonic_now() + kLastWaitForCopies;
  drain_until([&] { return !recording_.has_stuck_copy() || monotonic_now() > deadline; });
}

void LiveSession::set_sampling(bool on) {
  if (!on) source_.stop_sampling();
  catch_up();
  sampling_ = on;
  pipeline_.set_sampling(on);
  if (on) start_sampling();
}

void LiveSession::start_sampling() {
  source_.start_sampling();
  // Threads that are asleep already count from the moment at which their states have been read.
  const MonotonicTime started = monotonic_now();
  if (source_.plan().waits && !source_.plan().command)
    drain_until([&] { return pipeline_.has_passed(started); });
}

void LiveSession::handle(const Request& request, const Respond& respond) {
  switch (request.action) {
    case Action::kLaunch: throw Error("the daemon is already running");
    case Action::kStatus: drain(); return respond({.status = status()});
    case Action::kStart: set_sampling(true); return respond({.status = status()});
    case Action::kDump:
      catch_up();
      wait_for_names();
      return recording_.flush(false, reply_when_done(respond));
    case Action::kStop:
    case Action::kShutdown: {
      set_sampling(false);
      std::vector<std::string> notices = account_for_command(request);
      add_notes_on_method(notices);
      add_notes_on_heap(notices);
      wait_for_names();
      if (request.action == Action::kShutdown) wait_for_stuck_copies();
      return recording_.flush(true, reply_when_done(respond, std::move(notices)));
    }
    case Action::kReset:
      catch_up();
      return recording_.restart(std::nullopt, reply_when_done(respond));
    case Action::kSave: return save(request.name, respond);
  }
  throw Error("the daemon does not know that request");
}

// Copying may take long, so most of it is done while the run still goes on.
void LiveSession::save(const std::string& name, const Respond& respond) {
  check_session_name(name);
  directory_.check_name_is_free(name);
  catch_up();
  wait_for_names();
  wait_for_stuck_copies();
  catch_up();
  wait_for_names(Meanwhile::kOnlyReadRings);
  recording_.restart(name, reply_when_done(respond));
}

// Per-task events miss some of a command's time; the kernel's own accounting says how much.
std::vector<std::string> LiveSession::account_for_command(const Request& request) {
  const SamplingPlan& plan = source_.plan();
  const Event& event = plan.events.front();
  const RunTotals& totals = pipeline_.counter().totals();
  const Cost seen = totals.by_event.front();
  const bool measures_time = event.is_clock() || (event.name == "cycles" && event.period == 0);
  if (plan.per_cpu || !measures_time || !event.user || !plan.samples_every_cpu) {
    return {};
  }
  const Nanoseconds used = request.command_user_time + request.command_system_time;
  // Samples that were lost have been accounted for already, with their own cause.
  const std::uint64_t period =
      event.period != 0 ? event.period : 1'000'000'000 / plan.options.frequency;
  const Nanoseconds unseen = used - totals.throttled_by_event.front() -
                             Nanoseconds((event.is_clock() ? seen.weight : seen.samples * period) +
                                         totals.lost_by_event.front() * period);
  if (unseen < 20ms || unseen < used / 10) return {};
  pipeline_.counter().add(Lost{.cause = LossCause::kUnsampled, .duration = unseen});
  pipeline_.close_slice();
  return {fmt::format(
      "{:.0f}% of the command's CPU time ({} of {}) could not be sampled: it was spent {}in "
      "processes that ended within one sampling period; {} sees all of it",
      100 * in_seconds(unseen) / in_seconds(used), format_duration(unseen), format_duration(used),
      event.kernel ? "" : "in the kernel, or ",
      plan.waits         ? "`opreport --threads`"
      : ::geteuid() == 0 ? "recording without --per-task"
                         : "`sudo operf`")};
}

void LiveSession::add_notes_on_method(std::vector<std::string>& notices) {
  constexpr double kOftenASecond = 5000;
  const RunTotals& totals = pipeline_.counter().totals();
  if (totals.unwound.compared > 0) {
    notices.push_back(fmt::format("{} stacks were unwound both ways, and {} of them differ",
                                  totals.unwound.compared, totals.unwound.differing));
  }
  const std::optional<WaitPlan>& waits = source_.plan().waits;
  if (waits && waits->wakings &&
      static_cast<double>(totals.waits) > kOftenASecond * in_seconds(monotonic_now() - launched_)) {
    notices.emplace_back(
        "runnable time includes each switch itself, which /proc/PID/schedstat leaves out, and "
        "these threads switch often; --unwind=bpf gives the scheduler's own figure");
  }
}

void LiveSession::add_notes_on_heap(std::vector<std::string>& notices) {
  constexpr std::size_t kMostNamed = 5;
  const HeapAnalyzer* heap = pipeline_.heap();
  if (heap == nullptr || !source_.plan().command) return;
  const std::set<std::string> unheard = heap->unheard_programs();
  if (!unheard.empty()) {
    std::vector<std::string> names(unheard.begin(), unheard.end());
    if (names.size() > kMostNamed) {
      names.resize(kMostNamed);
      names.push_back(fmt::format("and {} more", unheard.size() - kMostNamed));
    }
    notices.push_back(fmt::format(
        "warning: no allocations were seen in {}: preloading has no effect on a program that is "
        "static, setuid or in Go, has its own malloc, or is started without LD_PRELOAD",
        printable(join(names, ", "))));
  } else if (heap->samples() == 0) {
    notices.emplace_back("the command allocated too little for a sample; --heap=1 records it all");
  }
}

CommitQueue::Done LiveSession::reply_when_done(const Respond& respond,
                                               std::vector<std::string> notices) {
  return [respond, notices = std::move(notices),
          status = status()](const CommitQueue::Outcome& outcome) {
    respond({outcome.error, notices, status, outcome.saved});
  };
}

Status LiveSession::status() {
  Status status = recording_.status();
  status.unanswered_files = openers_.stuck_threads();
  status.pid = Pid{::getpid()};
  status.sampling = sampling_;
  status.why_no_bpf = source_.plan().why_no_bpf;
  if (const auto& heap = source_.heap())
    status.heap = {heap->address(), heap->processes(), pipeline_.heap()->samples()};
  status.settings = settings_;
  status.uptime = monotonic_now() - launched_;
  status.cpu_time = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  status.resident_bytes = own_resident_bytes();
  return status;
}

}  // namespace opsample
