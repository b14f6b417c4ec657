#include "libsample/profile/session_source.h"

#include <algorithm>
#include <filesystem>
#include <limits>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/text.h"
#include "libsample/profile/count_sums.h"
#include "libsample/profile/heap.h"
#include "libsample/profile/heap_levels.h"
#include "libsample/profile/operation_entries.h"
#include "libsample/profile/row_lookup.h"
#include "libsample/profile/session_times.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

class SessionLoader {
 public:
  SessionLoader(const std::string& path, const Selection& selection, Detail detail,
                ImageCatalog& catalog, Profile& profile)
      : path_(path),
        session_(path, detail.stacks || detail.threads || detail.cpus || detail.times
                           ? SessionReader::Use::kScanCounts
                           : SessionReader::Use::kLookUp),
        selection_(selection),
        detail_(detail),
        profile_(profile),
        catalog_(catalog) {}

  void load() {
    const bool is_whole = selection_.time.is_whole();
    times_ = add_session_times(session_, selection_, detail_, profile_);
    load_origins();
    load_events();
    catalog_.begin_session(session_, std::filesystem::absolute(path_).parent_path());
    note_scripts();
    const bool has_waits = std::ranges::any_of(profile_.columns, &Column::shows_time);
    if (is_whole && !detail_.operations) {
      frames_.fetch_all();
      if (!detail_.joins_processes || !session_.has_application_totals()) processes_.fetch_all();
      if (detail_.stacks || has_heap(profile_)) stacks_.fetch_all();
    }
    if (detail_.operations) {
      load_operations();
    } else if (is_whole && !detail_.threads && !detail_.cpus && !detail_.times &&
               stacks_.is_empty() && !has_waits && !has_heap(profile_)) {
      load_totals();
    } else {
      if (detail_.heap_changes) load_heap_spans();
      load_counts(has_waits && detail_.threads);
      if (has_heap(profile_)) load_heap_levels();
      add_sums();
    }
    note_stored();
  }

 private:
  struct Event {
    std::size_t index;
    std::uint32_t run;
    RunId run_id;
    double running_share;
    std::uint64_t samples_read = 0;
  };

  void note_scripts() {
    const std::set<Language>& languages = catalog_.languages();
    profile_.languages.insert(languages.begin(), languages.end());
    if (languages.empty()) return;
    skips_bytecode_ = !detail_.follows_scripts();
    if (detail_.follows_scripts() && !detail_.operations) detail_.stacks = detail_.code = true;
  }

  void load_origins() {
    if (!detail_.hosts && !detail_.labels && selection_.hosts.empty() && selection_.labels.empty())
      return;
    for (const RunRow& run : session_.rows<RunRow>()) {
      Origin& origin = profile_.origins.emplace_back(Origin{run.host});
      for (const auto& [key, value] : session_.labels_of(run))
        origin.labels.push_back(fmt::format("{}={}", key, value));
      origin.all_labels = join(origin.labels, " ");
      origins_[run.id] = &origin;
    }
  }

  void load_events() {
    for (EventRow row : session_.events()) {
      events_.try_emplace(row.id);
      if (row.is_level()) events_.try_emplace(blocks_of(row.id));
      if (row.is_of_heap()) heap_events_.insert(row.id);
      const bool has_rows =
          detail_.operations ? row.is_of_operations() : row.kind != EventKind::kDiskRequests;
      if (!has_rows || !selection_.selects(row)) continue;
      add_event(row);
      if (row.kind != EventKind::kLiveBytes || !detail_.live_blocks) continue;
      row.id = blocks_of(row.id);
      row.name += "-blocks";
      row.unit = Unit::kEvents;
      row.kind = EventKind::kLiveBlocks;
      add_event(row);
    }
    for (const LossRow& row : session_.rows<LossRow>()) {
      Column* column = column_for(row);
      if (column == nullptr) continue;
      const bool is_in_time = column->row.is_level()
                                  ? row.slice <= times_.last
                                  : selection_.time.is_whole() || times_.slices.contains(row.slice);
      if (!is_in_time) continue;
      Loss& loss = column->losses[row.cause];
      loss = {loss.samples + row.samples, loss.duration + row.duration,
              loss.incidents + row.incidents};
    }
  }

  void add_event(const EventRow& row) {
    auto totals = std::ranges::find_if(
        profile_.columns, [&](const Column& known) { return known.row.name == row.name; });
    if (totals == profile_.columns.end()) {
      totals = profile_.columns.insert(totals, {row});
      totals->counts_operations = detail_.operations;
    } else {
      totals->row.counted += row.counted;
      totals->row.enabled += row.enabled;
      totals->row.running += row.running;
      // Its error is stated for the coarsest run.
      if (row.is_of_heap()) totals->row.period = std::max(totals->row.period, row.period);
    }
    events_[row.id] = {static_cast<std::size_t>(totals - profile_.columns.begin()),
                       selection_.joins_runs ? times_.first_run : times_.runs[row.run], row.run,
                       running_share(row)};
  }

  // The heap's events share their samples, so a loss is told with the first one that it affects.
  Column* column_for(const LossRow& loss) {
    const Event* event = event_of(loss.event);
    const bool is_shared = heap_events_.contains(loss.event) && loss.cause != LossCause::kExpired;
    if (!is_shared) return event != nullptr ? &profile_.columns[event->index] : nullptr;
    const auto found = std::ranges::find_if(profile_.columns, [&](const Column& column) {
      return loss.cause == LossCause::kLostFrees ? column.row.is_level() : column.row.is_of_heap();
    });
    return found != profile_.columns.end() ? &*found : nullptr;
  }

  void load_heap_spans() {
    for (const HeapSpanRow& row : session_.rows<HeapSpanRow>()) {
      const Nanoseconds run_end =
          profile_.runs[times_.runs[processes_[row.process].row.run]].ended - times_.origin;
      heap_spans_[row.process] = {
          {row.began - times_.origin, row.ended ? *row.ended - times_.origin : run_end},
          row.ended.has_value()};
    }
  }

  void load_heap_levels() {
    for (const auto& [event, samples] : session_.samples_by_event())
      profile_.has_allocations |= samples > 0 && heap_events_.contains(event);
    if (std::ranges::none_of(profile_.columns, &EventRow::is_level, &Column::row)) return;
    if (detail_.times && profile_.slices.size() == first_slice_)
      profile_.slices.push_back(profile_.time);
    const auto form = detail_.heap_changes ? LevelForm::kChanges : LevelForm::kAtTheEnd;
    for (const CountRow& count : read_heap_levels(session_, times_.last, form)) {
      profile_.has_allocations = true;
      // What came before the selected time is there from its start.
      const auto slice = times_.slices.find(count.slice);
      add_count(count, slice == times_.slices.end() || !detail_.times
                           ? first_slice_
                           : std::min<std::size_t>(slice->second, profile_.slices.size() - 1));
    }
  }

  void note_stored() {
    const bool has_read_all = selection_.time.is_whole();
    auto in_session = has_read_all         ? std::map<EventId, std::uint64_t>()
                      : detail_.operations ? session_.operations_by_event()
                                           : session_.samples_by_event();
    for (const auto& [id, event] : events_) {
      if (!event) continue;
      Column& column = profile_.columns[event->index];
      const bool is_level = column.row.is_level();
      const std::uint64_t stored = has_read_all || is_level ? event->samples_read : in_session[id];
      column.stored += stored;
      if (times_.is_reached && (stored > 0 || is_level)) column.runs.insert(event->run);
    }
  }

  void load_totals() {
    // Joined processes repeat the same few places, which a small table adds up fastest.
    using Key = std::tuple<const Event*, const Task*, FrameId>;
    absl::flat_hash_map<Key, std::size_t> indices;
    std::vector<std::pair<Key, Cost>> sums;
    const auto add_total = [&](const Event& event, const Task* task, FrameId frame, Cost cost) {
      if (task == nullptr) return;
      if (!detail_.joins_processes)
        return add(event, {.task = task, .site = site_of(frame), .cost = scaled(cost, event)});
      const auto [known, is_new] = indices.try_emplace({&event, task, frame}, sums.size());
      if (is_new) sums.emplace_back(known->first, Cost{});
      sums[known->second].second += cost;
    };
    const auto by_process = [&](const TotalRow& total) {
      auto& [process, task] = processes_[total.process];
      const Event* event = count_total(total.event, process.idle, total.cost);
      if (event == nullptr) return;
      if (!task) task = make_task(process, nullptr);
      add_total(*event, *task, total.frame, total.cost);
    };
    const auto by_application = [&](const ApplicationTotalRow& total) {
      if (const Event* event = count_total(total.event, total.application.idle, total.cost))
        add_total(*event, joined_task(total.application, event->run_id), total.frame, total.cost);
    };
    detail_.joins_processes ? session_.for_each_total(by_application, by_process)
                            : session_.for_each_total(by_process);
    for (const auto& [key, cost] : sums) {
      const auto [event, task, frame] = key;
      add(*event, {.task = task, .site = site_of(frame), .cost = scaled(cost, *event)});
    }
  }

  void load_counts(bool with_running_times) {
    // Excluded code is dropped by its frame, and a wait is placed by its stack.
    const bool needs_frames = detail_.code || detail_.cpus ||
                              std::ranges::any_of(profile_.columns, &Column::shows_weight) ||
                              std::ranges::any_of(profile_.images, [](const CodeImage& image) {
                                return image.row.kind == ImageKind::kExcluded;
                              });
    const auto for_each =
        needs_frames ? &SessionReader::for_each_count : &SessionReader::for_each_thread_count;
    const auto load = [&](SliceId first, SliceId last) {
      (session_.*for_each)(first, last, [this](const CountRow& count) {
        add_count(count, detail_.times ? index_of(count.slice) : 0);
      });
      if (with_running_times)
        session_.for_each_running_time(first, last,
                                       [this](const RunningRow& row) { add_running_time(row); });
    };
    for_selected_slices(load);
  }

  void load_operations() {
    OperationEntries entries(session_, profile_);
    const auto add_row = [&](const OperationRow& row) {
      const Owner owner = owner_of({row.key.event, row.key.thread, {}, kUnknownCpu});
      if (owner.event != nullptr) owner.event->samples_read += row.cost.sums.calls;
      if (owner.task == nullptr) return;
      entries.add(row, {.column = owner.event->index,
                        .task = owner.task,
                        .site = detail_.stacks ? site_of(row.cost.frame) : catalog_.truncation(),
                        .callers = detail_.stacks ? caller_of(row.cost.stack) : nullptr,
                        .run = owner.event->run,
                        .slice = detail_.times ? index_of(row.slice) : 0});
    };
    for_selected_slices(
        [&](SliceId first, SliceId last) { session_.for_each_operation(first, last, add_row); });
  }

  void for_selected_slices(const std::function<void(SliceId, SliceId)>& load) {
    if (selection_.time.is_whole()) {
      threads_.fetch_all();
      return load(SliceId{}, SliceId{std::numeric_limits<std::int64_t>::max()});
    }
    // One by one: after a step in the wall clock, those of a range need not be neighbours.
    for (const auto& [slice, index] : times_.slices) load(slice, slice);
  }

  void add_running_time(const RunningRow& row) {
    auto& [thread, task] = threads_[row.thread];
    if (!task) task = make_task(processes_[thread.process].row, &thread);
    if (*task != nullptr) (*task)->running += row.time;
  }

  // What the counts of one event, thread, state and CPU have in common.
  struct Owner {
    Event* event = nullptr;      // null if it is not selected
    const Task* task = nullptr;  // the same, or if it is left out as idle
    bool is_left_out_as_idle = false;
    std::uint32_t number = 0;  // among `owners_`
  };

  Owner owner_of(const CountKey& key) {
    Owner owner{event_of(key.event)};
    if (owner.event == nullptr) return owner;
    if (key.state < ThreadState::kRunning || key.state > ThreadState::kUnknown)
      reject_damaged(path_);
    auto& [thread, thread_task] = threads_[key.thread];
    auto& [process, process_task] = processes_[thread.process];
    owner.is_left_out_as_idle = process.idle && !selection_.idle;
    if (owner.is_left_out_as_idle || !selection_.selects(key.cpu)) return owner;
    auto& task = detail_.threads ? thread_task : process_task;
    if (!task) task = make_task(process, detail_.threads ? &thread : nullptr);
    owner.task = *task;
    const Entry shared{
        .task = *task, .cpu = detail_.cpus ? key.cpu : kUnknownCpu, .state = key.state};
    const auto [known, is_new] = owner_numbers_.try_emplace(
        {owner.event, shared.task, shared.cpu, shared.state}, owners_.size());
    if (is_new) owners_.emplace_back(owner.event, shared);
    owner.number = known->second;
    return owner;
  }

  // Counts come in the order of their keys, so the owner is nearly always the last one's.
  void add_count(const CountRow& count, std::size_t slice) {
    const CountKey& key = count.key;
    const std::tuple who(key.event, key.thread, key.state, key.cpu);
    if (last_who_ != who) owner_ = owner_of(key);
    last_who_ = who;
    if (owner_.event == nullptr) return;
    owner_.event->samples_read += count.cost.samples;
    if (owner_.is_left_out_as_idle)
      profile_.columns[owner_.event->index].idle += count.cost.samples;
    if (owner_.task == nullptr) return;
    const EventRow& about = profile_.columns[owner_.event->index].row;
    const bool is_placed_by_stack =
        key.state != ThreadState::kRunning || about.is_of_heap() || about.is_of_operations();
    const StackId stack = detail_.stacks || is_placed_by_stack ? key.stack : StackId{};
    const Cost cost = scaled(count.cost, *owner_.event);
    if (!detail_.times) return sums_.add(owner_.number, key.frame, stack, cost);
    add_sum({owner_.number, 0, key.frame, stack, cost}, static_cast<std::uint32_t>(slice));
  }

  void add_sums() {
    const std::vector<CountSums::Sum> sums = sums_.take();
    profile_.entries.reserve(profile_.entries.size() + sums.size());
    entries_.reserve(sums.size());
    for (const CountSums::Sum& sum : sums) add_sum(sum, 0);
  }

  void add_sum(const CountSums::Sum& sum, std::uint32_t slice) {
    auto [event, entry] = owners_[sum.owner];
    entry.site = site_of(sum.frame);
    entry.callers = caller_of(sum.stack);
    entry.cost = sum.cost;
    entry.slice = slice;
    add(*event, entry);
  }

  // The weight that the event would have had with a counter of its own.
  static Cost scaled(Cost cost, const Event& event) {
    if (event.running_share < 1)
      cost.weight =
          static_cast<std::uint64_t>(static_cast<double>(cost.weight) / event.running_share);
    return cost;
  }

  void add(const Event& event, Entry entry) {
    if (entry.site->image->row.kind == ImageKind::kExcluded) return;
    entry.column = event.index;
    entry.run = event.run;
    // Counts come slice by slice, so the entries of an earlier one are complete.
    if (std::exchange(last_slice_, entry.slice) != entry.slice)
      entries_.erase(entries_.begin(), entries_.end());
    const auto [known, is_new] = entries_.try_emplace(
        {&event, entry.task, entry.cpu, entry.site, entry.callers, entry.state},
        profile_.entries.size());
    if (is_new) {
      profile_.entries.push_back(entry);
    } else {
      profile_.entries[known->second].cost += entry.cost;
    }
  }

  // Returns the total's event, or null if it is not selected or is left out as idle.
  const Event* count_total(EventId id, bool is_idle, Cost cost) {
    Event* event = event_of(id);
    if (event == nullptr) return nullptr;
    event->samples_read += cost.samples;
    if (!is_idle || selection_.idle) return event;
    profile_.columns[event->index].idle += cost.samples;
    return nullptr;
  }

  // Null if it is not selected.
  Event* event_of(EventId id) {
    const auto found = events_.find(id);
    if (found == events_.end()) reject_damaged(path_);
    return found->second ? &*found->second : nullptr;
  }

  std::uint32_t index_of(SliceId slice) const {
    const auto found = times_.slices.find(slice);
    if (found == times_.slices.end()) reject_damaged(path_);
    return found->second;
  }

  const Site* site_of(FrameId frame) {
    auto& [row, site] = frames_[frame];
    if (!site) site = catalog_.site(row);
    return *site;
  }

  const Caller* caller_of(StackId stack) {
    const Caller* parent = nullptr;
    std::vector<StackId>& unmade = unmade_stacks_;
    unmade.clear();
    while (stack != StackId{} && parent == nullptr) {
      const auto& [row, made] = stacks_[stack];
      if (row.parent != StackId{} && row.parent >= stack) reject_damaged(path_);
      if (!made) unmade.push_back(std::exchange(stack, row.parent));
      parent = made.value_or(nullptr);
    }
    for (auto id = unmade.rbegin(); id != unmade.rend(); ++id) {
      auto& [row, made] = stacks_[*id];
      Caller caller{parent, nullptr,
                    parent != nullptr ? parent->ending : row.ending.value_or(StackEnding::kWhole),
                    static_cast<std::uint32_t>(profile_.callers.size())};
      if (parent != nullptr) {
        caller.site = site_of(row.frame);
      } else if (caller.ending != StackEnding::kWhole) {
        caller.site = catalog_.truncation();
      }
      made = parent = add_caller(caller);
    }
    return parent;
  }

  // Stacks that differ only in their bytecode are one without it.
  const Caller* add_caller(const Caller& caller) {
    if (!skips_bytecode_ || caller.parent == nullptr) return &profile_.callers.emplace_back(caller);
    if (caller.site->code != nullptr && caller.site->code->is_bytecode()) return caller.parent;
    // It marks where the native stack was cut, which [truncated] then does alone.
    if (caller.parent->parent == nullptr && caller.site->image->row.path == kSkippedCallerName)
      return caller.parent;
    const Caller*& known = native_callers_[{caller.parent, caller.site}];
    if (known == nullptr) known = &profile_.callers.emplace_back(caller);
    return known;
  }

  // Null if it is not selected.
  Task* joined_task(const Application& application, RunId run) {
    const Origin* origin = origins_[run];
    if (origin != nullptr && !selection_.selects(*origin)) return nullptr;
    const CodeImage* image = catalog_.image_of(application);
    Task*& joined = application_tasks_[{image, origin}];
    if (joined == nullptr)
      joined = &profile_.tasks.emplace_back(Task{.application = image, .origin = origin});
    return joined;
  }

  // The same.
  Task* make_task(const ProcessRow& process, const ThreadRow* thread) {
    if (detail_.joins_processes) return joined_task(application_of(process), process.run);
    const Origin* origin = origins_[process.run];
    if (origin != nullptr && !selection_.selects(*origin)) return nullptr;
    Task task{.application = catalog_.image_of(application_of(process)),
              .pid = process.pid,
              .process_name = process.name,
              .command = process.command.value_or(""),
              .origin = origin};
    if (const auto span = heap_spans_.find(process.id); span != heap_spans_.end())
      task.heap = span->second;
    if (thread != nullptr) {
      task.row = thread->id;
      task.tid = thread->tid;
      task.thread_name = thread->name;
      task.cgroup = thread->cgroup;
    }
    return selection_.selects(task) ? &profile_.tasks.emplace_back(std::move(task)) : nullptr;
  }

  const std::string& path_;
  SessionReader session_;
  const Selection& selection_;
  Detail detail_;
  Profile& profile_;
  ImageCatalog& catalog_;

  std::size_t first_slice_ = profile_.slices.size();  // this session's, among the profile's
  SessionTimes times_;
  std::set<EventId> heap_events_;
  std::map<ProcessId, HeapSpan> heap_spans_;
  absl::flat_hash_map<EventId, std::optional<Event>> events_;
  Lookup<FrameRow, const Site*> frames_{session_, path_};
  Lookup<StackRow, const Caller*> stacks_{session_, path_};
  Lookup<ProcessRow, Task*> processes_{session_, path_};
  Lookup<ThreadRow, Task*> threads_{session_, path_};

  absl::flat_hash_map<RunId, const Origin*> origins_;
  absl::flat_hash_map<std::pair<const CodeImage*, const Origin*>, Task*> application_tasks_;
  std::vector<std::pair<const Event*, Entry>> owners_;
  absl::flat_hash_map<std::tuple<const Event*, const Task*, Cpu, ThreadState>, std::uint32_t>
      owner_numbers_;
  std::optional<std::tuple<EventId, ThreadId, ThreadState, Cpu>> last_who_;
  Owner owner_;
  CountSums sums_;
  std::vector<StackId> unmade_stacks_;
  bool skips_bytecode_ = false;
  absl::flat_hash_map<std::pair<const Caller*, const Site*>, const Caller*> native_callers_;
  std::uint32_t last_slice_ = 0;
  absl::flat_hash_map<
      std::tuple<const Event*, const Task*, Cpu, const Site*, const Caller*, ThreadState>,
      std::size_t>
      entries_;
};

}  // namespace

void SessionSource::add_to(Profile& profile, ImageCatalog& images, const Selection& selection,
                           Detail detail) const {
  detail.threads |= selection.needs_threads();
  detail.joins_processes &=
      !detail.threads && selection.pids.empty() && selection.processes.empty();
  detail.cpus |= !selection.cpus.empty();
  SessionLoader(path_, selection, detail, images, profile).load();
}

}  // namespace opsample
