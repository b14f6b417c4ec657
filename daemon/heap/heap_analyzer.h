#pragma once

#include <map>
#include <random>
#include <set>

#include "daemon/count/analyzer.h"
#include "daemon/heap/live_heap.h"

namespace opsample {

// Charges each sampled allocation to the code that called the allocator, and follows its block
// until it is freed.
class HeapAnalyzer : public Analyzer {
 public:
  // The run's events from `first_event` on are those of heap_events().
  HeapAnalyzer(Stages& stages, EventIndex first_event);

  std::optional<Question> prepare(Record& record) override;
  void observe(Record& record) override;
  void close_slice(MonotonicTime end) override;
  void set_sampling(bool on) override { is_sampling_ = on; }
  void begin_run() override;

  std::uint64_t samples() const { return samples_; }
  // The programs that were started, and whose library has not been heard from.
  std::set<std::string> unheard_programs() const;

 private:
  struct Heap {
    Thread any_thread;  // of the program that attached, even after its exec
    LiveHeap live;
    HeapSpanRow span;
    bool span_is_stale = true;
  };

  EventIndex event(std::size_t which) const;
  LiveHeap new_live_heap() const;
  Heap* find(HeapId id);
  Thread& thread_of(Heap& heap, Tid tid);
  void apply(const Renamed& renamed);
  void apply(const HeapBegan& began);
  void apply(const HeapAllocated& allocated);
  void apply(const HeapFreed& freed);
  void apply(const HeapLost& lost);
  void apply(const HeapEnded& ended);

  Stages& stages_;
  EventIndex first_event_;
  std::map<HeapId, Heap> heaps_;
  std::size_t live_blocks_ = 0;
  std::uint64_t samples_ = 0;
  bool is_sampling_ = false;
  std::mt19937_64 random_;  // it only rounds

  // The allocation in hand. Its thread is null if it is not to be counted.
  Thread* thread_ = nullptr;
  CodeLocation place_;
  CallChain chain_;
  Mapping no_caller_;

  std::map<Pid, std::string> not_yet_heard_;
  std::set<std::string> never_heard_;
};

}  // namespace opsample
