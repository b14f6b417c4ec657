#include "daemon/track/process_tracker.h"

#include <algorithm>
#include <map>

namespace opsample {
namespace {

constexpr auto kGraceAfterExit = std::chrono::seconds(2);

Mapping bucket(ImageKind kind, std::string name, std::string why) {
  return {.range = {}, .image = make_bucket(kind, std::move(name), std::move(why))};
}

void rename(Thread& thread, const std::string& name) {
  if (thread.name == name) return;
  thread.name = name;
  thread.stored = {};
  if (thread.tid == main_thread_of(thread.process->pid)) {
    thread.process->name = name;
    thread.process->row_is_stale = true;
  }
}

void move_to_cgroup(Thread& thread, const std::string& path) {
  if (thread.cgroup == path) return;
  thread.cgroup = path;
  thread.stored = {};
}

void set_application(Process& process, ImagePtr image) {
  process.application = std::move(image);
  process.awaits_application = false;
  process.row_is_stale = true;
}

// An executable can't be unloaded, so anonymous code in its place is a copy of it on huge pages.
bool is_copy_of_application(const Process& process, const Mapping& mapping) {
  const auto is_application = [&](RuntimeAddress address) {
    const Mapping* old = process.mappings.find(address);
    return old != nullptr && old->image == process.application;
  };
  return mapping.image->row.kind == ImageKind::kAnonymous && is_application(mapping.range.start) &&
         is_application(mapping.range.end - 1);
}

// See inherit_generated_code().
void adopt_inherited_code(Process& child, const ImagePtr& own) {
  child.mappings.replace_images([&](ImagePtr& image) {
    if (image->row.kind == ImageKind::kAnonymous && image->owner != child.pid) image = own;
  });
}

}  // namespace

ProcessTracker::ProcessTracker(TrackingRules rules)
    : rules_(std::move(rules)),
      core_kernel_(bucket(ImageKind::kKernel, "vmlinux", "the kernel's address is not known")),
      idle_(make_stand_in(Pid{0}, "idle", true)),
      pid_zero_(make_stand_in(Pid{0},
                              rules_.in_pid_namespace ? "outside this pid namespace" : "swapper")),
      reaped_(make_stand_in(Pid{-1}, "exited")),
      unmapped_(bucket(ImageKind::kUnknown, "[unknown]", "no known mapping held the address")),
      unmapped_after_loss_(bucket(ImageKind::kUnknown, "[unknown]",
                                  "the kernel's records of the process's mappings were lost")),
      inherited_anonymous_(bucket(ImageKind::kAnonymous, "anon (inherited)",
                                  "generated code that the process inherited from its parent")),
      guest_(
          bucket(ImageKind::kUnknown, "[guest]", "a virtual machine or hypervisor was running")) {}

void ProcessTracker::track(Record& record) {
  std::visit(
      [&](auto& body) {
        if constexpr (requires { this->apply(body, record.time); }) this->apply(body, record.time);
      },
      record.body);
}

void ProcessTracker::apply(Mapped& mapped, MonotonicTime /*time*/) {
  const ImagePtr& image = mapped.mapping.image;
  if (mapped.in_kernel) {
    if (image && image->row.kind == ImageKind::kKernel) {
      core_kernel_ = std::move(mapped.mapping);
    } else {
      kernel_.map(std::move(mapped.mapping));
    }
    return;
  }
  if (raw(mapped.pid) <= 0 || !follows(mapped.pid) || !image) return;
  Process& process = *thread(mapped.pid, mapped.tid).process;
  if (image->row.kind == ImageKind::kAnonymous && mapped.mapping.range.size() == 0)
    return adopt_inherited_code(process, image);
  if (image->jitdump) process.jitdump = image;
  if (process.awaits_application && image->row.path.starts_with('/')) {
    set_application(process, image);
  }
  if (!is_copy_of_application(process, mapped.mapping)) {
    process.has_new_mappings |= image->row.kind != ImageKind::kAnonymous;
    process.mappings.map(std::move(mapped.mapping));
  }
}

void ProcessTracker::apply(Renamed& renamed, MonotonicTime time) {
  const bool starts_tree = renamed.by_exec && renamed.pid == rules_.tree_root;
  if (raw(renamed.pid) <= 0 || !(starts_tree || follows(renamed.pid))) return;
  if (renamed.by_exec) {
    const Thread before = thread(renamed.pid, renamed.tid);
    begin_process({.pid = renamed.pid, .began = time, .parent = before.process->parent});
    thread(renamed.pid, renamed.tid).cgroup = before.cgroup;
  }
  rename(thread(renamed.pid, renamed.tid), renamed.name);
}

void ProcessTracker::apply(const Forked& forked, MonotonicTime time) {
  if (raw(forked.pid) <= 0) return;
  const auto known = threads_.find(forked.parent_thread);
  const Thread parent = known == threads_.end() ? Thread{} : known->second;
  if (forked.tid == main_thread_of(forked.pid)) {
    if (!follows(forked.parent)) return end_process(forked.pid);  // the pid has been reused
    Process child{
        .pid = forked.pid, .began = time, .awaits_application = !forked.inherits_mappings};
    if (raw(forked.parent) > 0) child.parent = forked.parent;
    if (const auto source = processes_.find(forked.parent);
        source != processes_.end() && forked.inherits_mappings) {
      child.application = source->second->application;
      if (!source->second->lost_mappings) child.command = source->second->command;
      child.mappings = source->second->mappings;
      child.lost_mappings = source->second->lost_mappings;
    }
    begin_process(std::move(child));
  }
  if (!follows(forked.pid)) return;
  Thread& child = thread(forked.pid, forked.tid);
  child.exited.reset();
  rename(child, parent.name);
  move_to_cgroup(child, parent.cgroup);
}

void ProcessTracker::apply(const Exited& exited, MonotonicTime time) {
  mark_exited(exited.tid, time);
}

void ProcessTracker::apply(Found& found, MonotonicTime time) {
  Found::Details& details = *found.details;
  if (found.pid != rules_.tree_root && !follows(found.pid) && !follows(details.parent)) return;
  const auto known = processes_.find(found.pid);
  if (known == processes_.end() || known->second->application != details.application) {
    begin_process({.pid = found.pid, .began = time});
  }
  Process& process = *processes_[found.pid];
  set_application(process, std::move(details.application));
  if (!process.parent && raw(details.parent) > 0) process.parent = details.parent;
  if (!*process.command) process.command = std::make_shared<std::optional<std::string>>();
  process.lost_mappings = false;
  process.has_new_mappings = true;
  process.mappings.clear();
  for (Mapping& mapping : details.mappings) {
    if (mapping.image && mapping.image->jitdump) process.jitdump = mapping.image;
    process.mappings.map(std::move(mapping));
  }
  for (const Found::Thread& running : details.threads) {
    Thread& tracked = thread(found.pid, running.tid);
    tracked.exited.reset();
    rename(tracked, running.name);
    if (tracked.cgroup.empty()) move_to_cgroup(tracked, details.cgroup);
  }
}

void ProcessTracker::apply(const ImagesAnswered& answered, MonotonicTime /*time*/) {
  const std::map<ImagePtr, ImagePtr> real(answered.replacements.begin(),
                                          answered.replacements.end());
  for (const auto& [pid, process] : processes_) {
    process->has_new_mappings = true;
    process->mappings.replace_images([&](ImagePtr& image) {
      const auto found = real.find(image);
      if (found == real.end()) return;
      image = found->second;
      if (image->jitdump) process->jitdump = image;
    });
    if (const auto found = real.find(process->application); found != real.end())
      set_application(*process, found->second);
  }
}

// A command line is read from /proc some time after the exec. It is accepted only if the process
// can't have exec'd again or been replaced in between.
void ProcessTracker::apply(CommandRead& read, MonotonicTime time) {
  const auto found = processes_.find(read.pid);
  if (found == processes_.end()) return;
  Process& process = *found->second;
  // Per-task events end with an exit record when their task execs a set-user-ID program.
  const bool was_followed = std::ranges::any_of(
      process.threads, [&](Tid tid) { return threads_.at(tid).exited.value_or(time) >= time; });
  if (process.began > read.since || process.lost_mappings || !was_followed) return;
  const bool is_in_doubt = std::exchange(process.may_have_missed_exec, false);
  if (*process.command) {
    if (!is_in_doubt || *process.command == read.command) return;
    // The earlier samples keep their rows, and with them the earlier command.
    process.command = std::make_shared<std::optional<std::string>>();
    process.stored = {};
    for (const Tid tid : process.threads) threads_.at(tid).stored = {};
  }
  *process.command = std::move(read.command);
  process.row_is_stale = true;
  described_.push_back(found->second);
}

// The lost records may have been about any process, so no mapping can be trusted. Samples get no
// names until /proc has been read again.
void ProcessTracker::apply(const MappingsLost& /*lost*/, MonotonicTime /*time*/) {
  may_have_missed_forks_ = true;
  for (auto& [pid, process] : processes_) {
    process->mappings.clear();
    process->awaits_application = false;
    process->lost_mappings = process->may_have_missed_exec = true;
  }
}

// Exit records may have been lost too. Every thread is marked as exited, and the scan of /proc
// clears the mark of those that it finds.
void ProcessTracker::apply(const ScanBegan& /*began*/, MonotonicTime time) {
  may_have_missed_forks_ = false;
  for (const auto& [key, thread] : threads_) mark_exited(key, time);
}

void ProcessTracker::apply(CgroupNamed& named, MonotonicTime /*time*/) {
  // Threads keep their own copy of the path, so forgetting old cgroups costs little.
  constexpr std::size_t kMostCgroups = 100'000;
  if (cgroups_.size() >= kMostCgroups) cgroups_.clear();
  cgroups_[named.id] = std::move(named.path);
}

void ProcessTracker::apply(const CgroupJoined& joined, MonotonicTime /*time*/) {
  const auto process = processes_.find(joined.pid);
  if (process == processes_.end()) return;
  for (const Tid tid : process->second->threads) move_to_cgroup(threads_.at(tid), joined.path);
}

Thread* ProcessTracker::thread_of(const Sample& sample, MonotonicTime time) {
  if (!follows(sample.pid)) return nullptr;
  if (raw(sample.pid) < 0) return &reaped_;
  if (raw(sample.pid) == 0) return is_idle(sample) ? &idle_ : &pid_zero_;
  // A thread that is almost gone has tid -1; each process gets its own stand-in for those.
  const Tid key = raw(sample.tid) < 0 ? Tid{-raw(sample.pid)} : sample.tid;
  const std::size_t known = threads_.size();
  Thread& found = thread(sample.pid, key);
  if (threads_.size() > known) mark_exited(key, time);  // no exit record will come for it
  if (sample.cgroup != found.cgroup_id) update_cgroup(found, sample.cgroup);
  return &found;
}

CodeLocation ProcessTracker::locate(const Process& process, CpuMode mode,
                                    RuntimeAddress address) const {
  const Mapping* mapping = &guest_;
  if (mode == CpuMode::kKernel) {
    mapping = kernel_.find(address);
    if (mapping == nullptr) mapping = &core_kernel_;
  } else if (mode == CpuMode::kUser) {
    mapping = process.mappings.find(address);
    if (mapping == nullptr) {
      mapping = process.lost_mappings ? &unmapped_after_loss_ : &unmapped_;
    } else if (mapping->image->row.kind == ImageKind::kAnonymous &&
               mapping->image->owner != process.pid) {
      mapping = &inherited_anonymous_;  // the parent's names may not fit the child's copy
    }
  }
  return {mapping, mapping->offset_of(address)};
}

void ProcessTracker::forget_exited(MonotonicTime now) {
  for (; !exits_.empty() && exits_.front().first + kGraceAfterExit < now; exits_.pop_front()) {
    const auto [time, key] = exits_.front();
    const auto found = threads_.find(key);
    if (found == threads_.end() || found->second.exited != time) continue;
    const std::shared_ptr<Process> process = found->second.process;
    threads_.erase(found);
    process->threads.erase(key);
    if (process->threads.empty()) processes_.erase(process->pid);
  }
}

bool ProcessTracker::is_idle(const Sample& sample) const {
  if (rules_.idle_code.empty()) return !rules_.in_pid_namespace;
  // The interrupts that the idle task serves are real work.
  const auto range =
      std::ranges::upper_bound(rules_.idle_code, sample.address, {}, &Range<RuntimeAddress>::end);
  return range != rules_.idle_code.end() && range->contains(sample.address);
}

Thread& ProcessTracker::thread(Pid pid, Tid tid) {
  Thread& thread = threads_[tid];
  if (thread.process && thread.process->pid == pid) return thread;
  if (thread.process) {  // the tid has been reused
    thread.process->threads.erase(tid);
    if (thread.process->threads.empty()) processes_.erase(thread.process->pid);
  }
  std::shared_ptr<Process>& process = processes_[pid];
  if (!process) process = std::make_shared<Process>(Process{.pid = pid});
  process->threads.insert(tid);
  thread = {.tid = std::max(tid, Tid{-1}), .process = process, .name = process->name};
  return thread;
}

void ProcessTracker::begin_process(Process process) {
  const Pid pid = process.pid;
  end_process(pid);
  processes_[pid] = std::make_shared<Process>(std::move(process));
}

void ProcessTracker::end_process(Pid pid) {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return;
  for (const Tid tid : found->second->threads) threads_.erase(tid);
  processes_.erase(found);
}

void ProcessTracker::mark_exited(Tid key, MonotonicTime time) {
  const auto found = threads_.find(key);
  if (found == threads_.end()) return;
  found->second.exited = time;
  exits_.emplace_back(time, key);
}

void ProcessTracker::update_cgroup(Thread& thread, CgroupId id) const {
  if (const auto named = cgroups_.find(id); named != cgroups_.end()) {
    thread.cgroup_id = id;
    move_to_cgroup(thread, named->second);
  }
}

}  // namespace opsample
