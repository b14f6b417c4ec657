#include "daemon/control/live_session.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <thread>

#include "daemon/sources/live/describe_run.h"
#include "daemon/sources/live/proc_files.h"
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

TrackingRules rules_for(const SamplingPlan& plan, const KernelSymbols* symbols) {
  return {.tree_root = plan.per_cpu ? plan.command : std::nullopt,
          .idle_code = symbols != nullptr ? symbols->idle_code() : decltype(symbols->idle_code()){},
          .in_pid_namespace = is_in_pid_namespace()};
}

std::optional<KernelSymbols> symbols_for(const SamplingPlan& plan) {
  // They are needed from the start only to know the idle loop, the causes of waits, and whether
  // a precise sample is in the function that was interrupted.
  if (!plan.is_system_wide() && !(plan.waits && plan.waits->stacks) && !plan.has_stacks_with_skid())
    return std::nullopt;
  return KernelSymbols::load();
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

Nanoseconds own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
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
      source_(settings, launch),
      recorder_(directory, launch.keep_previous, symbols_for(source_.plan()),
                {settings.max_size, settings.keep}),
      pipeline_(
          rules_for(source_.plan(), recorder_.kernel_symbols_before_start()),
          recorder_.make_counter(describe_run(source_.plan(), launch), source_.files()),
          Unwinder(this_machine(), settings.callgraph, source_.files(),
                   kernel_functions_for(source_.plan(), recorder_.kernel_symbols_before_start())),
          settings.images,
          wait_rules_for(source_.plan(), recorder_.kernel_symbols_before_start())) {
  // This thread alone: it must get to a process's files while the process lives.
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), -10);
  source_.describe_system(pipeline_);
  pipeline_.begin_at(monotonic_now());
  sampling_ = launch.sample_at_once;
  pipeline_.set_sampling(sampling_);
  if (sampling_) source_.start_sampling(pipeline_);
}

void LiveSession::service() {
  if (source_.take_system_changes(pipeline_) || monotonic_now() >= next_drain_ ||
      source_.samples_are_piling_up()) {
    drain();
  } else {
    source_.read_tracking(pipeline_);
  }
  if (source_.take_new_files()) {
    next_drain_ = std::min(next_drain_, monotonic_now() + kDrainAfterNewFile);
  }
}

void LiveSession::drain() {
  const MonotonicTime now = monotonic_now();
  next_drain_ = now + kDrainInterval;

  pipeline_.set_wall_offset(wall_now().time_since_epoch() - monotonic_now().time_since_epoch());
  if (source_.drain(pipeline_, now - kHoldBack) && sampling_) {
    recorder_.commit(pipeline_.counter());
  }
}

// Afterwards, everything that happened before the call is in a closed slice.
void LiveSession::catch_up() {
  source_.read_counts(pipeline_);
  std::this_thread::sleep_for(kHoldBack);
  drain();
  pipeline_.close_slice();
}

void LiveSession::set_sampling(bool on) {
  if (!on) source_.stop_sampling();
  catch_up();
  if (on) source_.start_sampling(pipeline_);
  sampling_ = on;
  pipeline_.set_sampling(on);
}

void LiveSession::handle(const Request& request, const Respond& respond) {
  switch (request.action) {
    case Action::kLaunch: throw Error("the daemon is already running");
    case Action::kStatus: drain(); return respond({.status = status()});
    case Action::kStart: set_sampling(true); return respond({.status = status()});
    case Action::kDump:
      catch_up();
      return recorder_.flush(pipeline_.counter().take_batch(), false, reply_when_done(respond));
    case Action::kStop:
    case Action::kShutdown: {
      set_sampling(false);
      std::vector<std::string> notices = account_for_command(request);
      return recorder_.flush(pipeline_.counter().take_batch(), true,
                             reply_when_done(respond, std::move(notices)));
    }
    case Action::kReset: return restart(std::nullopt, respond);
    case Action::kSave:
      check_session_name(request.name);
      directory_.check_name_is_free(request.name);
      return restart(request.name, respond);
  }
  throw Error("the daemon does not know that request");
}

void LiveSession::restart(const std::optional<std::string>& save_as, const Respond& respond) {
  catch_up();
  recorder_.restart(pipeline_.counter().take_batch(), save_as, reply_when_done(respond));
  pipeline_.begin_run();
}

// Per-task events miss some of a command's time; the kernel's own accounting says how much.
std::vector<std::string> LiveSession::account_for_command(const Request& request) {
  const SamplingPlan& plan = source_.plan();
  const Event& event = plan.events.front();
  const Cost seen = pipeline_.counter().totals().by_event.front();
  const bool measures_time = event.is_clock() || (event.name == "cycles" && event.period == 0);
  if (plan.per_cpu || !measures_time || !event.user || !plan.samples_every_cpu) {
    return {};
  }
  const Nanoseconds used = request.command_user_time + request.command_system_time;
  const Nanoseconds unseen =
      used - Nanoseconds(event.is_clock() ? seen.weight
                                          : seen.samples * 1'000'000'000 / plan.options.frequency);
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

Recorder::Done LiveSession::reply_when_done(const Respond& respond,
                                            std::vector<std::string> notices) {
  return
      [respond, notices = std::move(notices), status = status()](const Recorder::Outcome& outcome) {
        respond({outcome.error, notices, status, outcome.saved});
      };
}

Status LiveSession::status() {
  Status status = pipeline_.counter().status();
  status.pid = Pid{::getpid()};
  status.sampling = sampling_;
  status.settings = settings_;
  status.uptime = monotonic_now() - launched_;
  status.cpu_time = own_cpu_time();
  status.resident_bytes = own_resident_bytes();
  return status;
}

}  // namespace opsample
