#include "daemon/heap/heap_analyzer.h"

#include <algorithm>

#include "libsample/control/settings.h"

namespace opsample {
namespace {

// In the order of heap_events().
enum HeapEvent : std::size_t { kOfBytes, kOfCalls, kOfLive, kOfPeak };

constexpr std::size_t kMostLiveBlocks = 7'000'000;  // about 500 MB
constexpr std::size_t kMostUnheard = 10'000;

}  // namespace

HeapAnalyzer::HeapAnalyzer(Stages& stages, EventIndex first_event)
    : stages_(stages),
      first_event_(first_event),
      no_caller_{.range = {},
                 .image = make_bucket(ImageKind::kUnknown, "[unknown caller]",
                                      "the allocation's stack could not be unwound")} {}

EventIndex HeapAnalyzer::event(std::size_t which) const {
  return static_cast<EventIndex>(raw(first_event_) + which);
}

LiveHeap HeapAnalyzer::new_live_heap() const {
  return {stages_.counter.id_of(event(kOfLive)), stages_.counter.id_of(event(kOfPeak))};
}

HeapAnalyzer::Heap* HeapAnalyzer::find(HeapId id) {
  const auto found = heaps_.find(id);
  return found == heaps_.end() ? nullptr : &found->second;
}

// The tid comes from the preloaded library, and in a pid namespace it is not the one that the
// daemon sees. Unless it names a thread of that process, the main thread is charged.
Thread& HeapAnalyzer::thread_of(Heap& heap, Tid tid) {
  for (const Tid candidate : {tid, heap.any_thread.tid}) {
    Thread* thread = stages_.tracker.find(candidate);
    if (thread != nullptr && thread->process == heap.any_thread.process) return *thread;
  }
  return heap.any_thread;
}

std::optional<Question> HeapAnalyzer::prepare(Record& record) {
  const auto* allocated = std::get_if<HeapAllocated>(&record.body);
  if (allocated == nullptr) return std::nullopt;
  auto& [tracker, filter, unwinder, counter] = stages_;
  thread_ = nullptr;
  Heap* heap = find(allocated->heap);
  if (heap == nullptr || !is_sampling_) return std::nullopt;
  Sample& sample = *allocated->place;
  Thread& thread = thread_of(*heap, sample.tid);
  sample.tid = thread.tid;
  const Process& process = *thread.process;
  if (!filter.passes_everything() && !filter.names(process.application)) return std::nullopt;
  if (process.jitdump) {
    if (auto reading = unwinder.compiled_code().catch_up(process)) return reading;
  }
  chain_ = unwinder.unwind(sample, process, tracker, kDeepestStack);

  // The innermost frames are the preloaded library's own, and are left out.
  const ImagePtr& library = tracker.locate(process, CpuMode::kUser, sample.address).mapping->image;
  auto caller = std::ranges::find_if(
      chain_.callers, [&](const CodeLocation& place) { return place.mapping->image != library; });
  place_ = caller != chain_.callers.end() ? *caller++ : CodeLocation{&no_caller_};
  chain_.callers.erase(chain_.callers.begin(), caller);
  if (counter.backlog() >= Backlog::kNoStacks) chain_ = {{}, StackEnding::kOverload};
  thread_ = &thread;
  return unwinder.awaited();
}

void HeapAnalyzer::observe(Record& record) {
  std::visit(
      [this](const auto& body) {
        if constexpr (requires { this->apply(body); }) this->apply(body);
      },
      record.body);
}

void HeapAnalyzer::apply(const Renamed& renamed) {
  if (!renamed.by_exec || stages_.tracker.find(renamed.tid) == nullptr ||
      not_yet_heard_.size() + never_heard_.size() >= kMostUnheard)
    return;
  if (auto earlier = not_yet_heard_.extract(renamed.pid)) never_heard_.insert(earlier.mapped());
  not_yet_heard_[renamed.pid] = renamed.name;
}

void HeapAnalyzer::apply(const HeapBegan& began) {
  not_yet_heard_.erase(began.pid);
  const std::shared_ptr<Process> process = stages_.tracker.find_process(began.pid);
  if (!process) return;
  const Thread any{.tid = main_thread_of(began.pid), .process = process, .name = process->name};
  heaps_.emplace(began.heap, Heap{any, new_live_heap(), {.began = began.time}});
}

void HeapAnalyzer::apply(const HeapAllocated& allocated) {
  if (thread_ == nullptr) return;
  SampleCounter& counter = stages_.counter;
  if (counter.backlog() == Backlog::kNoRows || live_blocks_ >= kMostLiveBlocks) {
    const bool is_full = live_blocks_ >= kMostLiveBlocks;
    return counter.add(Lost{event(kOfBytes), kUnknownCpu,
                            is_full ? LossCause::kTooManyBlocks : LossCause::kStoreFailed, 1});
  }
  const HeapEstimate estimate =
      estimate_from(allocated.bytes, allocated.distance, std::uniform_real_distribution()(random_));
  CountKey key = counter.key_of(event(kOfBytes), *thread_, kUnknownCpu, place_, &chain_);
  counter.add(key, {1, estimate.bytes});
  key.event = counter.id_of(event(kOfCalls));
  counter.add(key, {1, estimate.blocks});
  ++samples_;

  LiveHeap& live = find(allocated.heap)->live;
  live_blocks_ -= live.blocks();
  live.allocate(allocated.block, key, estimate, counter.open_slice());
  live_blocks_ += live.blocks();
}

void HeapAnalyzer::apply(const HeapFreed& freed) {
  Heap* heap = find(freed.heap);
  if (heap == nullptr) return;
  live_blocks_ -= heap->live.blocks();
  heap->live.free(freed.block);
  live_blocks_ += heap->live.blocks();
}

void HeapAnalyzer::apply(const HeapLost& lost) {
  Heap* heap = find(lost.heap);
  if (heap == nullptr) return;
  SampleCounter& counter = stages_.counter;
  if (lost.allocations > 0 && is_sampling_)
    counter.add(Lost{event(kOfBytes), kUnknownCpu, LossCause::kRingFull, lost.allocations});
  // A lost free may have been of any live block, so all are dropped, or one could look like a leak.
  if (!lost.has_lost_frees || heap->live.blocks() == 0) return;
  counter.add(Lost{event(kOfLive), kUnknownCpu, LossCause::kLostFrees, heap->live.blocks()});
  live_blocks_ -= heap->live.blocks();
  heap->live.free_all();
}

void HeapAnalyzer::apply(const HeapEnded& ended) {
  if (Heap* heap = find(ended.heap)) {
    heap->span.ended = ended.time;
    heap->span_is_stale = true;
  }
}

void HeapAnalyzer::close_slice(MonotonicTime /*end*/) {
  for (auto& [id, heap] : heaps_) {
    const std::vector<HeapChangeRow> changes = heap.live.take_changes();
    stages_.counter.add(changes);
    if (!changes.empty()) {
      const ProcessId stored = heap.any_thread.process->stored.id;
      heap.span_is_stale |= std::exchange(heap.span.process, stored) != stored;
    }
    if (heap.span.process != ProcessId{} && std::exchange(heap.span_is_stale, false))
      stages_.counter.add(heap.span);
    if (heap.span.ended) live_blocks_ -= heap.live.blocks();
  }
  std::erase_if(heaps_, [](const auto& heap) { return heap.second.span.ended.has_value(); });
}

// The rows that the blocks refer to are about to go.
void HeapAnalyzer::begin_run() {
  for (auto& [id, heap] : heaps_) {
    heap.live = new_live_heap();
    heap.span.process = {};
  }
  live_blocks_ = samples_ = 0;
}

std::set<std::string> HeapAnalyzer::unheard_programs() const {
  std::set<std::string> names = never_heard_;
  for (const auto& [pid, name] : not_yet_heard_) names.insert(name);
  return names;
}

}  // namespace opsample
