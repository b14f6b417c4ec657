#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "daemon/count/sample_counter.h"
#include "daemon/persist/store_writer.h"
#include "libsample/base/worker.h"

namespace opsample {

// Hands batches to the writing thread, so that the rings never wait for the disk. Calls return at
// once and take effect in order.
class CommitQueue {
 public:
  struct Outcome {
    std::string error{};
    bool saved = false;
  };
  // Called on the writing thread.
  using Done = std::function<void(const Outcome&)>;

  // Its arguments are the StoreWriter's.
  CommitQueue(const SessionDirectory& directory, bool keep_previous,
              std::optional<KernelSymbols> kernel_symbols, StoreLimits limits);

  // Those of the rows that were there at the start.
  LastIds last_ids() const { return last_ids_; }
  // The frames of this image in later batches are to be named from the kernel's symbols.
  void name_in_kernel(ImageId id, ImagePtr image);

  // Also keeps the session within its limits, for which the counter must forget some rows. Call it
  // only when a slice has ended since the last time.
  void commit(Batch batch, SampleCounter& counter);
  void flush(Batch batch, bool roll_up, Done done);
  // Empties the session. With a name, it first saves the session, `batch` included.
  void restart(Batch batch, std::optional<std::string> save_as, std::set<std::string> still_mapped,
               Done done);

  // Returns once all that was asked for has been done.
  void wait() {
    thread_.post([] {}).wait();
  }
  // Why the last write failed; empty if it didn't.
  std::string failure() const;

 private:
  void post(Batch batch, std::function<void(Outcome&)> job, Done done);
  std::string exchange_failure(const std::string& failure);

  OwnerThread owner_;
  StoreWriter writer_;
  const LastIds last_ids_;
  const std::size_t most_waiting_rows_;
  std::shared_ptr<UnusedRows> forgotten_;
  std::atomic<std::size_t> queued_rows_ = 0;
  std::atomic<std::size_t> unwritten_rows_ = 0;
  mutable std::mutex mutex_;
  std::string failure_;
  Worker thread_;  // last, so that its jobs finish before what they use is destroyed
};

}  // namespace opsample
