#include "daemon/count/sample_counter.h"

#include <algorithm>
#include <random>

namespace opsample {
namespace {

// Bounds the caches of ids. A larger one is cleared, and a frame or stack that is sampled again
// then gets a second row.
constexpr std::size_t kMostInterned = 900'000;

absl::uint128 random_odd_number() {
  std::random_device device;
  std::uniform_int_distribution<std::uint64_t> any;
  return absl::MakeUint128(any(device), any(device) | 1);
}

void count_unwinding(const CallChain& chain, UnwinderShares& shares) {
  switch (chain.unwound_by) {
    case UnwoundBy::kNobody: shares.shed += chain.ending == StackEnding::kOverload ? 1 : 0; break;
    case UnwoundBy::kDaemon: ++shares.daemon; break;
    case UnwoundBy::kBothUnlike: ++shares.differing; [[fallthrough]];
    case UnwoundBy::kBothAlike: ++shares.compared; [[fallthrough]];
    case UnwoundBy::kKernel: ++shares.kernel; break;
  }
}

}  // namespace

SampleCounter::SampleCounter(RunDescription description, LastIds last_ids)
    : description_(std::move(description)), last_(last_ids), seed_(random_odd_number()) {
  begin_run();
}

void SampleCounter::begin_run() {
  RunRow& run = description_.run;
  run.id = next_id(last_.run);
  run.started = run.ended = {};
  run.sampled = {};
  for (EventRow& event : description_.events) {
    event.id = next_id(last_.event);
    event.run = run.id;
    event.counted = 0;
    event.enabled = event.running = {};
  }
  frames_.clear();
  moved_frames_.clear();
  forget_stacks();
  const std::size_t events = description_.events.size();
  totals_ = {std::vector<Cost>(events), std::vector<std::uint64_t>(events),
             std::vector<Nanoseconds>(events)};
}

void SampleCounter::add(const Sample& sample, Thread& thread, CodeLocation place,
                        const CallChain* chain) {
  const Cost cost{1, sample.period};
  const CallChain shed{.callers = {}, .ending = StackEnding::kOverload};
  if (chain != nullptr && backlog_ >= Backlog::kNoStacks) chain = &shed;
  add(key_of(sample.event, thread, sample.cpu, place, chain), cost);
  if (is_discarding()) return;
  if (chain != nullptr) count_unwinding(*chain, totals_.unwound);
  if (thread.process->is_idle) {
    ++totals_.idle;
  } else {
    totals_.by_event[raw(sample.event)] += cost;
  }
}

CountKey SampleCounter::key_of(EventIndex event, Thread& thread, Cpu cpu, CodeLocation place,
                               const CallChain* chain) {
  if (is_discarding()) return {.event = description_.events.at(raw(event)).id};
  const Tid tid = raw(thread.tid) > 0 ? thread.tid : main_thread_of(thread.process->pid);
  return {.event = description_.events.at(raw(event)).id,
          .thread = thread_id(thread),
          .cpu = cpu,
          .frame = frame_id(chain != nullptr ? chain->leaf.value_or(place) : place, tid),
          .stack = chain != nullptr ? stack_id(*chain, tid, cpu) : StackId{}};
}

void SampleCounter::add_wait(CountKey key, ThreadState state, Cost cost) {
  key.state = state;
  totals_.waits += cost.samples;
  if (!cost.is_zero()) add(key, cost);
}

void SampleCounter::add_running_time(Thread& thread, Nanoseconds time) {
  if (time.count() > 0 && !is_discarding()) running_[thread_id(thread)] += time;
}

void SampleCounter::add(const Lost& lost) {
  const EventId event = description_.events.at(raw(lost.event)).id;
  const LossRow fresh{.event = event, .cpu = lost.cpu, .cause = lost.cause};
  LossRow& row = losses_.try_emplace({event, lost.cpu, lost.cause}, fresh).first->second;
  row.samples += lost.samples;
  row.duration += lost.duration;
  ++row.incidents;
  totals_.lost += lost.samples;
  totals_.lost_by_event[raw(lost.event)] += lost.samples;
  if (lost.cause == LossCause::kThrottled)
    totals_.throttled_by_event[raw(lost.event)] += lost.duration;
}

void SampleCounter::add(const Counted& counted) {
  EventRow& event = description_.events.at(raw(counted.event));
  event.counted += counted.count;
  event.enabled += counted.enabled;
  event.running += counted.running;
}

void SampleCounter::add(const std::vector<HeapChangeRow>& changes) {
  for (const HeapChangeRow& change : changes)
    heap_changes_.emplace_back(change).slice = open_slice();
}

TargetId SampleCounter::add_target(TargetKind kind, const std::string& name) {
  batch_.targets.push_back({next_id(last_.target), description_.run.id, kind, name});
  return last_.target;
}

void SampleCounter::close_slice(WallTime start, WallTime end, bool was_sampling) {
  RunRow& run = description_.run;
  // The wall clock may be set back.
  run.started = run.started == WallTime{} ? start : std::min(run.started, start);
  run.ended = std::max(run.ended, end);
  if (was_sampling) run.sampled += end - start;
  batch_.runs = {run};
  batch_.events = description_.events;
  if (counts_.empty() && losses_.empty() && running_.empty() && heap_changes_.empty() &&
      operations_.empty())
    return;

  const SliceId slice = next_id(last_.slice);
  batch_.slices.push_back({slice, run.id, start, end});
  for (const auto& [key, cost] : counts_) {
    // key_of() gives a key no frame while the writer is too far behind. Those samples are lost.
    if (key.frame != FrameId{}) {
      batch_.counts.push_back({slice, key, cost});
    } else {
      // A run's events have consecutive ids.
      const auto event = static_cast<EventIndex>(raw(key.event) - raw(id_of(EventIndex{})));
      add(Lost{event, kUnknownCpu, LossCause::kStoreFailed, cost.samples});
    }
  }
  for (const auto& [thread, time] : std::exchange(running_, {}))
    batch_.running.push_back({slice, thread, time});
  std::ranges::copy(std::exchange(heap_changes_, {}), std::back_inserter(batch_.heap_changes));
  for (const auto& [key, cost] : std::exchange(operations_, {}))
    batch_.operations.push_back({slice, key, cost});
  for (auto& [key, loss] : losses_) {
    loss.slice = slice;
    batch_.losses.push_back(loss);
  }
  counts_.erase(counts_.begin(), counts_.end());  // unlike clear(), this keeps the table
  losses_.clear();
  images_.forget_gone();
  std::apply(
      [](auto&... lives) {
        (std::erase_if(lives, [](const auto& life) { return life.expired(); }), ...);
      },
      lives_);
  if (frames_.size() > kMostInterned) frames_.clear();
  if (moved_frames_.size() > kMostInterned) moved_frames_.clear();
  if (stacks_.size() > kMostInterned) forget_stacks();
}

void SampleCounter::forget_stacks() {
  stacks_.clear();
  whole_stacks_.clear();
  last_stacks_.clear();
}

LivingRows SampleCounter::living() {
  LivingRows living;
  const auto collect = [this]<class Id>(std::set<Id>& ids) {
    for (const auto& life : std::get<Lives<Id>>(lives_)) {
      if (const auto id = life.lock()) ids.insert(ids.end(), *id);
    }
  };
  collect(living.threads);
  collect(living.processes);
  collect(living.images);
  return living;
}

void SampleCounter::forget(const UnusedRows& unused) {
  last_stacks_.clear();
  absl::erase_if(frames_, [&](const auto& frame) { return unused.frames.contains(frame.second); });
  const auto is_unused = [&](const auto& stack) { return unused.stacks.contains(stack.second); };
  absl::erase_if(stacks_, is_unused);
  absl::erase_if(whole_stacks_, is_unused);
}

Status SampleCounter::status() const {
  Status status;
  for (const EventRow& event : description_.events) {
    status.events.push_back({event.name, event.period, event.frequency, event.kernel, event.user,
                             event.kind == EventKind::kWaits, event.is_of_heap(),
                             event.is_of_operations()});
  }
  status.cpus = static_cast<std::uint64_t>(description_.run.cpus);
  for (const Cost& cost : totals_.by_event) status.samples += cost.samples;
  status.idle = totals_.idle;
  status.lost = totals_.lost;
  status.unwound = totals_.unwound;
  return status;
}

ThreadId SampleCounter::thread_id(Thread& thread) {
  Process& process = *thread.process;
  if (!is_stored(process.stored) || process.row_is_stale) store_process(process);
  if (!is_stored(thread.stored)) {
    batch_.threads.push_back({store(thread.stored, last_.thread), process.stored.id, thread.tid,
                              thread.name, thread.cgroup});
  }
  return thread.stored.id;
}

void SampleCounter::store_process(Process& process) {
  if (!is_stored(process.stored)) store(process.stored, last_.process);
  process.row_is_stale = false;
  const ImageId application =
      process.application ? stored_image(process.application).stored.id : ImageId{};
  batch_.processes.push_back({process.stored.id, description_.run.id, process.pid, process.name,
                              application, process.is_idle, process.parent, *process.command});
}

void SampleCounter::update(Process& process) {
  if (is_stored(process.stored) && process.row_is_stale && !is_discarding()) store_process(process);
}

SampleCounter::StoredImage& SampleCounter::stored_image(const ImagePtr& image) {
  StoredImage& known = images_[image];
  if (!is_stored(known.stored)) {
    known.has_frames = false;
    batch_.images.emplace_back(image->row).id = store(known.stored, last_.image);
  }
  return known;
}

// A stack is looked up by its hash alone, and the frames are not compared. The hash has 128 bits
// and a random multiplier, to guard against both accidental and deliberate collisions.
StackId SampleCounter::stack_id(const CallChain& chain, Tid tid, Cpu cpu) {
  absl::uint128 hash = seed_ + static_cast<std::uint64_t>(chain.ending);
  const Mapping* mapping = nullptr;
  std::uint64_t image = 0;
  for (const CodeLocation& caller : chain.callers) {
    if (std::exchange(mapping, caller.mapping) != caller.mapping)
      image = static_cast<std::uint64_t>(stored_image(mapping->image).stored.id);
    hash = (hash ^ (hash >> 64) ^ absl::MakeUint128(image, raw(caller.offset))) * seed_;
  }
  StackId& known = whole_stacks_[hash];
  return known != StackId{} ? known : known = find_in_tree(chain, tid, cpu);
}

// Descends the tree from the outermost caller, and adds the nodes that are missing. There is one
// root for each way in which a stack can end.
StackId SampleCounter::find_in_tree(const CallChain& chain, Tid tid, Cpu cpu) {
  StackId& root = stacks_[{StackId{}, ImageId{}, static_cast<FileOffset>(chain.ending)}];
  if (root == StackId{})
    batch_.stacks.push_back({.id = root = next_id(last_.stack), .ending = chain.ending});
  StackId parent = root;
  const Mapping* mapping = nullptr;  // most callers are in the same one as theirs
  ImageId image{};
  StackPath& last = last_stacks_[cpu];
  if (last.size() < chain.callers.size()) last.resize(chain.callers.size());
  auto step = last.begin();
  for (auto caller = chain.callers.rbegin(); caller != chain.callers.rend(); ++caller, ++step) {
    if (std::exchange(mapping, caller->mapping) != caller->mapping)
      image = stored_image(mapping->image).stored.id;
    const StackKey key{parent, image, caller->offset};
    if (step->first != key) {
      StackId& node = stacks_[key];
      if (node == StackId{})
        batch_.stacks.push_back({node = next_id(last_.stack), parent, frame_id(*caller, tid)});
      *step = {key, node};
    }
    parent = step->second;
  }
  return parent;
}

FrameId SampleCounter::frame_id(CodeLocation place, Tid tid) {
  const auto [frame, is_new] =
      frames_.try_emplace({stored_image(place.mapping->image).stored.id, place.offset});
  if (is_new) add_frame_row(frame->second = next_id(last_.frame), place, tid);
  return frame->second;
}

void SampleCounter::add_frame_row(FrameId id, CodeLocation place, Tid tid) {
  StoredImage& image = stored_image(place.mapping->image);
  batch_.frames.push_back({id, image.stored.id, place.offset});
  if (!std::exchange(image.has_frames, true))
    new_images_.push_back({image.stored.id, *place.mapping, tid});
}

void SampleCounter::move_frame(CodeLocation from, CodeLocation to) {
  const StoredAs<ImageId>& image = images_[from.mapping->image].stored;
  if (!is_stored(image)) return;
  const std::pair key(image.id, from.offset);
  std::vector<FrameId> ids;
  if (auto moved = moved_frames_.extract(key)) ids = std::move(moved.mapped());
  if (const auto frame = frames_.extract(key)) ids.push_back(frame.mapped());
  for (const FrameId id : ids) {
    add_frame_row(id, to, {});
    moved_frames_[{batch_.frames.back().image, to.offset}].push_back(id);
  }
}

}  // namespace opsample
