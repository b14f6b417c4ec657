#include "daemon/sources/live/live_source.h"

#include "daemon/sources/live/bpf_programs.h"
#include "daemon/sources/live/cgroups.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/error.h"
#include "libsample/cli/console.h"
#include "libsample/control/heap_address.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostKnownCgroups = 50'000;

}  // namespace

LiveSource::LiveSource(const Settings& settings, const Launch& launch, Openers& openers)
    : plan_(plan_sampling(settings, launch)),
      rings_(plan_),
      images_(openers),
      tracking_(images_, {!plan_.options.features.cgroups, settings.command_lines}) {
  rings_.also_watch(changes_.fd());
  rings_.also_watch(openers.fd());
  if (plan_.heap_distance != 0) {
    heap_.emplace(
        launch.heap_socket.empty() ? heap_socket_of(launch.directory) : launch.heap_socket,
        plan_.heap_distance, openers);
    rings_.also_watch(heap_->fd());
  }
  if (plan_.samples_kernel()) kernel_.emplace(settings.vmlinux, plan_.notices);
}

void LiveSource::describe_system(RecordSink& sink) {
  if (kernel_) sink.add({MonotonicTime{}, kernel_->core()});
  read_modules(sink);
  if (kernel_ && kernel_->is_detailed()) {
    for (Mapped& function : list_bpf_functions()) sink.add({MonotonicTime{}, std::move(function)});
  }
  if (plan_.command) return;
  std::vector<Pid> chosen = plan_.pids;
  for (const Tid tid : plan_.tids) chosen.push_back(process_of(tid).value_or(Pid{}));
  tracking_.scan(plan_.per_cpu ? std::nullopt : std::optional(chosen));
}

void LiveSource::start_sampling() {
  std::exchange(awaits_exec_, false) ? rings_.start_with_exec() : rings_.set_sampling(true);
  if (!plan_.waits) return;
  // The stacks of every sleeper in the system would cost more than they tell.
  const std::uint32_t stack_bytes =
      plan_.options.stacks && !plan_.per_cpu ? plan_.options.stacks->copied_bytes : 0;
  for (const Pid pid : plan_.per_cpu ? all_processes() : plan_.pids)
    tracking_.read_thread_states(pid, {}, stack_bytes);
  for (const Tid tid : plan_.tids)
    tracking_.read_thread_states(process_of(tid).value_or(Pid{}), {tid}, stack_bytes);
}

void LiveSource::read_tracking(RecordSink& sink) {
  owner_.check();
  const auto lost_since = rings_.drain_tracking([&](Record&& record) {
    if (auto* mapped = std::get_if<Mapped>(&record.body); mapped != nullptr && mapped->in_kernel) {
      if (!kernel_ || !kernel_->is_detailed()) mapped->mapping.image = nullptr;
    } else if (const auto* named = std::get_if<CgroupNamed>(&record.body)) {
      known_cgroups_.insert(named->id);
    }
    tracking_.add(std::move(record));
  });
  if (lost_since) {
    const MonotonicTime now = monotonic_now();
    tracking_.add({*lost_since, MappingsLost{}});
    tracking_.add({now, Lost{.cause = LossCause::kTracking, .duration = now - *lost_since}});
    tracking_.add({now, ScanBegan{}});
    tracking_.scan(std::nullopt);
  }
  tracking_.release(sink);
}

MonotonicTime LiveSource::read_rings(RecordSink& sink, MonotonicTime horizon) {
  read_tracking(sink);
  rings_.read_samples([&](Record&& record) {
    const Sample* sample = record.sample();
    if (sample != nullptr && sample->cgroup != last_cgroup_) {
      last_cgroup_ = sample->cgroup;
      has_unnamed_cgroup_ |= known_cgroups_.insert(sample->cgroup).second;
    }
    sink.add(std::move(record));
  });
  if (heap_) {
    if (!is_heap_held_) heap_->read(horizon, sink);
    horizon = std::min(horizon, heap_->read_until());
  }
  if (has_unnamed_cgroup_) name_cgroups(sink);
  if (monotonic_now() - tidied_ >= 1s) tidy(sink);
  images_.report_late_answers(sink);
  const auto incomplete = tracking_.waits_since();
  return incomplete ? std::min(horizon, *incomplete - 1ns) : horizon;
}

void LiveSource::release_rings(RecordSink& sink) {
  rings_.release_samples();
  if (!new_cpus_.empty()) follow_new_cpus(sink);
}

bool LiveSource::take_system_changes(RecordSink& sink) {
  if (heap_) heap_->accept();
  SystemChanges::News news = changes_.take();
  if (news.modules_changed) read_modules(sink);
  if (plan_.per_cpu || plan_.bpf) new_cpus_.merge(news.cpus_online);
  return !new_cpus_.empty();
}

void LiveSource::follow_new_cpus(RecordSink& sink) {
  read_counts(sink);
  for (const Cpu cpu : std::exchange(new_cpus_, {})) {
    try {
      rings_.reopen(cpu);
    } catch (const Error& error) {
      notice(fmt::format("CPU {} came online, and is not sampled: {}", raw(cpu), error.what()));
    }
  }
  if (!plan_.per_cpu) return;
  // What ran there before its events were open left no records.
  tracking_.add({monotonic_now(), ScanBegan{}});
  tracking_.scan(std::nullopt);
}

void LiveSource::tidy(RecordSink& sink) {
  tidied_ = monotonic_now();
  images_.tidy();
  read_modules(sink);
  if (known_cgroups_.size() > kMostKnownCgroups) known_cgroups_.clear();
}

void LiveSource::read_counts(RecordSink& sink) {
  rings_.read_counts(monotonic_now(), [&](Record&& record) { sink.add(std::move(record)); });
}

void LiveSource::read_modules(RecordSink& sink) {
  constexpr std::size_t kLongestList = 16 << 20;
  if (!kernel_ || !kernel_->is_detailed()) return;
  // If the file can't be read just now, that doesn't mean that every module has been unloaded.
  const auto modules = read_all(open_at(AT_FDCWD, "/proc/modules", O_RDONLY), kLongestList);
  if (!modules) return;
  // A module's load time is not known, so a change is dated at the previous reading.
  const MonotonicTime since = std::exchange(modules_read_, monotonic_now());
  for (Mapped& change : kernel_->module_changes(*modules)) sink.add({since, std::move(change)});
}

void LiveSource::name_cgroups(RecordSink& sink) {
  // Without a descriptor to list them with, they are named at a later drain.
  if (!open_directory("/proc/self")) return;
  has_unnamed_cgroup_ = false;
  for (CgroupNamed& cgroup : list_cgroups()) {
    known_cgroups_.insert(cgroup.id);
    sink.add({MonotonicTime{}, std::move(cgroup)});  // ids are never reused
  }
}

}  // namespace opsample
