#include "daemon/sources/live/tracking_queue.h"

#include <algorithm>

#include "daemon/sources/image_names.h"
#include "daemon/sources/live/command_line.h"
#include "daemon/sources/live/thread_states.h"

namespace opsample {
namespace {

// A child that was forked during a scan may have had a parent that was not yet known.
constexpr int kScanRounds = 3;
constexpr std::size_t kMostLateInquiries = 1000;

WallTime on_wall_clock(MonotonicTime time) { return wall_now() - (monotonic_now() - time); }

}  // namespace

void TrackingQueue::hold(Record record) {
  Held held{std::move(record)};
  const MonotonicTime time = held.record.time;
  ImagePtr inherited;
  if (const auto* mapped = std::get_if<Mapped>(&held.record.body)) {
    if (!mapped->in_kernel && raw(mapped->pid) > 0) {
      held.lookups.push_back(images_.look_up(mapped->mapping, *mapped->file, mapped->pid,
                                             mapped->tid, on_wall_clock(time)));
    }
  } else if (const auto* renamed = std::get_if<Renamed>(&held.record.body)) {
    if (renamed->by_exec && raw(renamed->pid) > 0) follow_exec(*renamed, time);
  } else if (const auto* forked = std::get_if<Forked>(&held.record.body)) {
    if (forked->tid == main_thread_of(forked->pid))
      inherited = images_.saw_fork(forked->parent, forked->pid, on_wall_clock(time));
  }
  held_.push_back(std::move(held));
  if (inherited) held_.push_back({{time, inherit_generated_code(inherited->owner, inherited)}});
}

void TrackingQueue::follow_exec(const Renamed& exec, MonotonicTime time) {
  images_.saw_exec(exec.pid, on_wall_clock(time));
  const auto inquire = [files = images_.files(), pid = exec.pid, tid = exec.tid, time,
                        reads_cgroup = options_.reads_cgroups] {
    std::vector<Record> records;
    files->note_root_of(tid);
    if (std::string path = reads_cgroup ? cgroup_of(tid) : ""; !path.empty())
      records.push_back({time + Nanoseconds(1), CgroupJoined{pid, std::move(path)}});
    return records;
  };
  inquiries_.push_back(
      {images_.openers().ask(Lane::of(exec.pid), Urgency::kUrgent, inquire), time});
  read_command_line(exec.pid, exec.tid, time);
}

// Reading /proc/PID/cmdline reads the process's memory, which any user can make hang. So these
// reads have a lane of their own, where they hold up no other work.
void TrackingQueue::read_command_line(Pid pid, Tid tid, MonotonicTime since) {
  if (!options_.reads_command_lines) return;
  inquiries_.push_back({images_.openers().ask({Lane::Kind::kCommandLines}, Urgency::kUrgent,
                                              CommandLineReader(pid, tid, since))});
}

void TrackingQueue::read_thread_states(Pid pid, std::vector<Tid> tids, std::uint32_t stack_bytes) {
  const MonotonicTime asked = monotonic_now();
  const auto inquire = [pid, tids = std::move(tids), stack_bytes] {
    std::vector<Record> records;
    for (const Tid tid : tids.empty() ? threads_of(pid) : tids) {
      if (auto found = find_thread_state(pid, tid, stack_bytes))
        records.push_back(std::move(*found));
    }
    return records;
  };
  inquiries_.push_back({images_.openers().ask(Lane::of(pid), Urgency::kUrgent, inquire), asked});
}

void TrackingQueue::scan(const std::optional<std::vector<Pid>>& chosen) {
  if (chosen) {
    for (const Pid pid : *chosen) scans_.push_back(ask_to_scan(pid));
    return;
  }
  scanned_.clear();
  scan_rounds_left_ = kScanRounds;
  begin_scan_round();
}

void TrackingQueue::begin_scan_round() {
  const std::vector<Pid> pids = all_processes();
  if (pids.empty()) return;  // there was no descriptor to list them with; the round is still due
  --scan_rounds_left_;
  for (const Pid pid : pids) {
    if (scanned_.insert(pid).second) scans_.push_back(ask_to_scan(pid));
  }
}

TrackingQueue::Scan TrackingQueue::ask_to_scan(Pid pid) {
  return {pid, monotonic_now(),
          images_.openers().ask(Lane::of(pid), Urgency::kUrgent, [pid, files = images_.files()] {
            return scan_process(pid, *files);
          })};
}

void TrackingQueue::take_scans() {
  for (auto scan = scans_.begin(); scan != scans_.end();) {
    if (!scan->answer.is_settled()) return;
    auto* const answer = scan->answer.get();
    if (answer == nullptr) {
      (scan++)->is_late = true;
      continue;
    }
    // Later records have been applied since a late scan began, and it must not undo them.
    if (scan->is_late) {
      scans_.push_back(ask_to_scan(scan->pid));
    } else if (*answer) {
      add_found(scan->pid, **answer);
    }
    scan = scans_.erase(scan);
  }
  if (scan_rounds_left_ > 0) begin_scan_round();
}

void TrackingQueue::add_found(Pid pid, ScannedProcess& process) {
  const Tid tid = process.mapped_by;
  auto details = std::make_unique<Found::Details>(std::move(process.details));
  std::vector<ImageLookup> lookups;
  for (const ScannedProcess::Code& code : process.code) {
    const Mapping& mapping =
        details->mappings.emplace_back(Mapping{code.line.range, code.line.offset});
    ImageLookup& lookup =
        lookups.emplace_back(images_.look_up(mapping, code.line.file, pid, tid, std::nullopt));
    if (!code.file_before) continue;
    const ImagePtr anonymous = *lookup.answer.get();
    const auto find = [code, tid, anonymous, files = images_.files()] {
      const ImagePtr remapped = find_remapped_text(code, tid, *files);
      return remapped ? remapped : anonymous;
    };
    details->mappings.back().offset = code.file_before->offset + code.file_before->range.size();
    lookup = {images_.openers().ask(Lane::of_device(code.file_before->file.device),
                                    Urgency::kUrgent, find),
              "", anonymous, lookup.trampolines};
  }
  if (tid != Tid{}) read_command_line(pid, tid, process.time);
  held_.push_back({{process.time, Found{pid, std::move(details)}},
                   std::move(lookups),
                   std::move(process.code)});
}

void TrackingQueue::complete(Held& held) {
  if (auto* mapped = std::get_if<Mapped>(&held.record.body);
      mapped != nullptr && !held.lookups.empty()) {
    images_.apply(held.lookups.front(), mapped->mapping);
  } else if (const auto* found = std::get_if<Found>(&held.record.body)) {
    Found::Details& details = *found->details;
    for (std::size_t i = 0; i < held.lookups.size(); ++i) {
      images_.apply(held.lookups[i], details.mappings[i]);
      if (held.code[i].is_executable) details.application = details.mappings[i].image;
    }
  }
}

void TrackingQueue::release(RecordSink& sink) {
  // A mapping, a fork and an exec may each be in another CPU's ring.
  std::ranges::stable_sort(arrived_, {}, &Record::time);
  for (Record& record : std::exchange(arrived_, {})) hold(std::move(record));
  take_scans();
  // Strictly in order. With a coarse clock several records have the same time, so sorting could not
  // restore their order later.
  for (; !held_.empty() && std::ranges::all_of(held_.front().lookups, &ImageLookup::is_settled);
       held_.pop_front()) {
    complete(held_.front());
    sink.add(std::move(held_.front().record));
  }
  std::erase_if(inquiries_, [&](const Inquiry& inquiry) {
    const bool may_be_dropped = inquiry.holds_from || inquiries_.size() > kMostLateInquiries;
    const bool is_given_up = may_be_dropped && inquiry.answer.is_settled();
    auto* const records = inquiry.answer.get();
    if (records == nullptr) return is_given_up;
    for (Record& record : *records) sink.add(std::move(record));
    return true;
  });
}

bool TrackingQueue::is_scanning() const { return !std::ranges::all_of(scans_, &Scan::is_late); }

std::optional<MonotonicTime> TrackingQueue::waits_since() const {
  MonotonicTime earliest = MonotonicTime::max();
  for (const Record& record : arrived_) earliest = std::min(earliest, record.time);
  for (const Held& held : held_) earliest = std::min(earliest, held.record.time);
  for (const Scan& scan : scans_) {
    if (!scan.is_late) earliest = std::min(earliest, scan.asked);
  }
  for (const Inquiry& inquiry : inquiries_)
    earliest = std::min(earliest, inquiry.holds_from.value_or(earliest));
  return earliest == MonotonicTime::max() ? std::nullopt : std::optional(earliest);
}

}  // namespace opsample
