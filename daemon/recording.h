#pragma once

#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <string>

#include "daemon/names/code_namer.h"
#include "daemon/names/jit_namer.h"
#include "daemon/persist/commit_queue.h"
#include "daemon/persist/image_preserver.h"
#include "daemon/pipeline.h"

namespace opsample {

// Everything between a source and the store:
//
//   source -> Pipeline -> rows -----------------------------> CommitQueue -> StoreWriter
//                      -> newly sampled images -> ImagePreserver, the namers -> more rows
//
// A source adds its records to pipeline(), and calls advance(). All of this runs on the source's
// thread; only the openers and the writing thread wait for files.
class Recording {
 public:
  struct Setup {
    RunDescription description;
    PipelineRules rules;
    std::optional<KernelSymbols> kernel_symbols;  // without them, they are read when needed
    bool keep_previous = false;                   // first move what is stored to `previous`
    StoreLimits limits{};
    std::function<void(const Image&)> on_first_sample{};  // in it, or below it
  };

  Recording(const SessionDirectory& directory, ImageFiles& files, Setup setup);

  Pipeline& pipeline() { return pipeline_; }
  // Processes the records up to `horizon`, unless the pipeline pauses.
  void advance(MonotonicTime horizon);
  // Sends the slices that have ended to the store.
  void commit();

  // What has been counted so far is to be named: its files copied, and its perf maps and jitdumps
  // read. Once has_names(), each of those is done or late.
  void ask_for_names();
  bool has_names();
  bool has_stuck_copy() const { return preserver_.has_stuck_copy(); }

  // Close the slice first.
  void flush(bool roll_up, CommitQueue::Done done);
  // Empties the session. With a name, it first saves it.
  void restart(std::optional<std::string> save_as, CommitQueue::Done done);
  void wait_for_store() { store_.wait(); }

  // The events, the totals and the state of the store; the rest is for the caller to fill in.
  Status status();

 private:
  struct Restart {
    std::future<bool> has_emptied;
    Status counts;  // of the run that it ended
  };

  void take_new_images();
  void take_rows();
  Batch finished_rows();
  void settle_restarts();

  CommitQueue store_;
  Pipeline pipeline_;
  ImagePreserver preserver_;
  JitNamer jit_namer_;
  CodeNamer code_namer_;

  std::function<void(const Image&)> on_first_sample_;
  Batch rows_;
  std::uint64_t awaited_copies_ = 0;
  bool has_own_code_ = false;
  std::deque<Restart> restarts_;  // that the store has yet to carry out
  Status unsaved_;                // the counts of runs that a failed restart left in the session
};

}  // namespace opsample
