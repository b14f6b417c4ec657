#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <optional>
#include <string>

#include "daemon/count/sample_counter.h"
#include "daemon/names/jit_namer.h"
#include "daemon/names/kernel_namer.h"
#include "daemon/persist/retention.h"
#include "libsample/base/worker.h"
#include "libsample/store/image_copies.h"
#include "libsample/store/session_writer.h"

namespace opsample {

// Everything that waits for the disk, on threads of its own, so that the rings never do. Calls
// return at once and take effect in order.
class Recorder {
 public:
  struct Outcome {
    std::string error{};
    bool saved = false;
  };
  // Called on the writing thread.
  using Done = std::function<void(const Outcome&)>;

  // `keep_previous` first moves what is stored to the session `previous`.
  Recorder(const SessionDirectory& directory, bool keep_previous,
           std::optional<KernelSymbols> kernel_symbols, StoreLimits limits = {});

  // These two are for setting up, before the first commit.
  const KernelSymbols* kernel_symbols_before_start() const { return kernel_namer_.symbols(); }
  // A counter whose ids follow the stored ones, and whose sampled images are preserved.
  SampleCounter make_counter(RunDescription description, ImageFiles& files);

  // Also keeps the session within its limits. Call it only when a slice has ended since the last.
  void commit(SampleCounter& counter);
  // As commit, and also waits for the images' copies.
  void flush(Batch batch, bool roll_up, Done done);
  // Empties the session. With a name, it first saves the session, `batch` included.
  void restart(Batch batch, std::optional<std::string> save_as, Done done);

  // Returns once all that was asked for has been done.
  void wait() {
    writer_.post([] {}).wait();
  }

 private:
  // Keeps what is needed to name the image later: a copy of `file`, or its symbols.
  void preserve(const std::shared_ptr<Image>& image, Fd file);
  void post(Batch batch, std::function<void(Outcome&)> job, Done done);
  // `completely` waits for the copies, and reads every JIT map that has changed.
  void write(bool completely);
  void reset();

  const SessionDirectory& directory_;
  SessionWriter store_;
  std::uint64_t largest_copy_;
  std::size_t most_waiting_rows_;
  Retention retention_;
  std::atomic<std::size_t> queued_rows_ = 0;
  std::atomic<std::size_t> unwritten_rows_ = 0;

  // The copying thread's own.
  ImageCopies image_copies_;
  std::string last_copy_failure_;

  // The calling thread's own.
  std::shared_ptr<UnusedRows> forgotten_;
  std::vector<std::weak_ptr<Image>> copied_images_;
  std::vector<std::pair<ImageId, std::weak_ptr<Image>>> generated_code_;

  // The writing thread's own.
  KernelNamer kernel_namer_;
  JitNamer jit_namer_;
  std::vector<ImageId> finished_images_;
  std::list<std::shared_future<ImageRow>> copies_;
  Batch arrived_;
  Batch unwritten_;
  MonotonicTime rolled_up_ = monotonic_now();
  std::string last_failure_;

  // Last, so that their jobs finish before what they use is destroyed.
  Worker copier_;
  Worker writer_;
};

}  // namespace opsample
