#include "daemon/sources/live/live_source.h"

#include "daemon/sources/live/bpf_programs.h"
#include "daemon/sources/live/cgroups.h"
#include "daemon/sources/live/proc_files.h"
#include "daemon/sources/live/process_scan.h"
#include "daemon/sources/live/thread_states.h"
#include "libsample/base/error.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostKnownCgroups = 50'000;

}  // namespace

LiveSource::LiveSource(const Settings& settings, const Launch& launch)
    : plan_(plan_sampling(settings, launch)), rings_(plan_) {
  rings_.also_watch(changes_.fd());
  if (plan_.samples_kernel()) kernel_.emplace(settings.vmlinux, plan_.notices);
}

void LiveSource::describe_system(Pipeline& pipeline) {
  if (kernel_) pipeline.add({MonotonicTime{}, kernel_->core()});
  read_modules(pipeline);
  if (kernel_ && kernel_->is_detailed()) {
    for (Mapped& function : list_bpf_functions())
      pipeline.add({MonotonicTime{}, std::move(function)});
  }
  if (!plan_.command) scan(pipeline, plan_.per_cpu);
}

void LiveSource::scan(Pipeline& pipeline, bool everything) {
  std::vector<Pid> chosen = plan_.pids;
  for (const Tid tid : plan_.tids) chosen.push_back(process_of(tid).value_or(Pid{}));
  // A child that was forked meanwhile may have had a parent that was not yet known.
  constexpr int kRounds = 3;
  std::set<Pid> seen;
  for (int round = 0; round < kRounds; ++round) {
    const std::size_t before = seen.size();
    for (const Pid pid : everything ? all_processes() : chosen) {
      if (!seen.insert(pid).second) continue;
      if (auto found = scan_process(pid, images_)) pipeline.add(std::move(*found));
    }
    if (seen.size() == before) break;
  }
}

void LiveSource::start_sampling(Pipeline& pipeline) {
  std::exchange(awaits_exec_, false) ? rings_.start_with_exec() : rings_.set_sampling(true);
  if (!plan_.waits) return;
  // The stacks of every sleeper in the system would cost more than they tell.
  const std::uint32_t stack_bytes =
      plan_.options.stacks && !plan_.per_cpu ? plan_.options.stacks->copied_bytes : 0;
  const auto tell = [&](Pid pid, Tid tid) {
    if (auto found = find_thread_state(pid, tid, stack_bytes)) pipeline.add(std::move(*found));
  };
  for (const Pid pid : plan_.per_cpu ? all_processes() : plan_.pids) {
    for (const Tid tid : threads_of(pid)) tell(pid, tid);
  }
  for (const Tid tid : plan_.tids) tell(process_of(tid).value_or(Pid{}), tid);
}

void LiveSource::read_tracking(Pipeline& pipeline) {
  const auto lost_since = rings_.drain_tracking([&](Record&& record) {
    complete(record, pipeline);
    pipeline.add(std::move(record));
  });
  if (!lost_since) return;
  const MonotonicTime now = monotonic_now();
  pipeline.add({*lost_since, MappingsLost{}});
  pipeline.add({now, Lost{.cause = LossCause::kTracking, .duration = now - *lost_since}});
  pipeline.add({now, ScanBegan{}});
  scan(pipeline, true);
}

void LiveSource::complete(Record& record, Pipeline& pipeline) {
  if (auto* mapped = std::get_if<Mapped>(&record.body)) {
    if (mapped->in_kernel) {
      if (!kernel_ || !kernel_->is_detailed()) mapped->mapping.image = nullptr;
    } else if (raw(mapped->pid) > 0) {
      images_.identify(mapped->mapping, *mapped->file, mapped->pid, mapped->tid,
                       wall_now() - (monotonic_now() - record.time));
    }
  } else if (const auto* renamed = std::get_if<Renamed>(&record.body)) {
    if (!renamed->by_exec) return;
    images_.saw_new_program(renamed->pid);
    images_.saw_alive(renamed->tid);
    if (plan_.options.features.cgroups) return;
    if (std::string path = cgroup_of(renamed->tid); !path.empty()) {
      pipeline.add({record.time + 1ns, CgroupJoined{renamed->pid, std::move(path)}});
    }
  } else if (const auto* forked = std::get_if<Forked>(&record.body)) {
    if (forked->tid == main_thread_of(forked->pid)) images_.saw_new_program(forked->pid);
  } else if (const auto* named = std::get_if<CgroupNamed>(&record.body)) {
    known_cgroups_.insert(named->id);
  }
}

bool LiveSource::drain(Pipeline& pipeline, MonotonicTime horizon) {
  bool has_new_cgroup = false;
  read_tracking(pipeline);
  rings_.read_samples([&](Record&& record) {
    const auto* sample = std::get_if<Sample>(&record.body);
    if (sample != nullptr && sample->stack && record.time > horizon) sample->stack->keep();
    if (sample != nullptr && sample->cgroup != last_cgroup_) {
      last_cgroup_ = sample->cgroup;
      has_new_cgroup |= known_cgroups_.insert(sample->cgroup).second;
    }
    pipeline.add(std::move(record));
  });
  if (has_new_cgroup) name_cgroups(pipeline);
  if (monotonic_now() - tidied_ >= 1s) tidy(pipeline);
  const bool commit_is_due = pipeline.advance(horizon);
  rings_.release_samples();
  if (!new_cpus_.empty()) follow_new_cpus(pipeline);
  return commit_is_due;
}

bool LiveSource::take_system_changes(Pipeline& pipeline) {
  SystemChanges::News news = changes_.take();
  if (news.modules_changed) read_modules(pipeline);
  if (plan_.per_cpu) new_cpus_.merge(news.cpus_online);
  return !new_cpus_.empty();
}

void LiveSource::follow_new_cpus(Pipeline& pipeline) {
  read_counts(pipeline);
  for (const Cpu cpu : std::exchange(new_cpus_, {})) {
    try {
      rings_.reopen(cpu);
    } catch (const Error& error) {
      notice(fmt::format("CPU {} came online, and is not sampled: {}", raw(cpu), error.what()));
    }
  }
  // What ran there before its events were open left no records.
  pipeline.add({monotonic_now(), ScanBegan{}});
  scan(pipeline, true);
}

void LiveSource::tidy(Pipeline& pipeline) {
  tidied_ = monotonic_now();
  images_.tidy();
  read_modules(pipeline);
  if (known_cgroups_.size() > kMostKnownCgroups) known_cgroups_.clear();
}

void LiveSource::read_counts(Pipeline& pipeline) {
  rings_.read_counts(monotonic_now(), [&](Record&& record) { pipeline.add(std::move(record)); });
}

void LiveSource::read_modules(Pipeline& pipeline) {
  if (!kernel_ || !kernel_->is_detailed()) return;
  // All that is known of a module's time is that it came after the last look.
  const MonotonicTime since = std::exchange(modules_read_, monotonic_now());
  for (Mapped& change : kernel_->module_changes(read_kernel_file("/proc/modules"))) {
    pipeline.add({since, std::move(change)});
  }
}

void LiveSource::name_cgroups(Pipeline& pipeline) {
  for (CgroupNamed& cgroup : list_cgroups()) {
    known_cgroups_.insert(cgroup.id);
    pipeline.add({MonotonicTime{}, std::move(cgroup)});  // ids are never reused
  }
}

}  // namespace opsample
