#include "daemon/persist/commit_queue.h"

#include "libsample/cli/console.h"

namespace opsample {

CommitQueue::CommitQueue(const SessionDirectory& directory, bool keep_previous,
                         std::optional<KernelSymbols> kernel_symbols, StoreLimits limits)
    : writer_(directory, keep_previous, std::move(kernel_symbols), limits),
      last_ids_(writer_.last_ids()),
      most_waiting_rows_(limits.waiting_rows) {
  if (!keep_previous)
    post(
        {}, [this](Outcome&) { writer_.retention().settle(wall_now()); }, nullptr);
}

void CommitQueue::name_in_kernel(ImageId id, ImagePtr image) {
  thread_.post([this, id, image = std::move(image)] { writer_.kernel_namer().watch(id, *image); });
}

void CommitQueue::commit(Batch batch, SampleCounter& counter) {
  owner_.check();
  constexpr int kCpusForEachQueue = 32;
  const std::size_t queued = queued_rows_;
  const std::size_t most =
      most_waiting_rows_ * std::max<std::size_t>(counter.cpus() / kCpusForEachQueue, 1);
  // Back-pressure: the more rows wait for the writer, the more detail the counter gives up. Rows of
  // failed commits count only towards the last step, at which samples are lost.
  counter.set_backlog(queued + unwritten_rows_ > most                   ? Backlog::kNoRows
                      : queued > std::min(most / 2, most_waiting_rows_) ? Backlog::kNoStacks
                      : queued > most_waiting_rows_ / 8                 ? Backlog::kWiderSlices
                                                                        : Backlog::kNone);
  // The counter caches the ids of stacks and frames, so unused rows are deleted in two commits. In
  // the first it forgets them. The slice that is open then may still refer to some, and is written
  // by the second. Only after that does the writer delete those that are still unused.
  std::shared_ptr<UnusedRows> unused = std::exchange(forgotten_, writer_.retention().take_unused());
  if (forgotten_) counter.forget(*forgotten_);
  auto job = [this, unused = std::move(unused), living = counter.living()](Outcome&) {
    writer_.write();
    writer_.maintain(living, unused.get());
  };
  post(std::move(batch), std::move(job), nullptr);
}

void CommitQueue::flush(Batch batch, bool roll_up, Done done) {
  const auto job = [this, roll_up](Outcome&) {
    writer_.write();
    if (roll_up) writer_.roll_up();
  };
  post(std::move(batch), job, std::move(done));
}

void CommitQueue::restart(Batch batch, std::optional<std::string> save_as,
                          std::set<std::string> still_mapped, Done done) {
  auto job = [this, save_as = std::move(save_as),
              still_mapped = std::move(still_mapped)](Outcome& outcome) {
    if (save_as) outcome.saved = writer_.save_as(*save_as);
    writer_.reset(still_mapped);
  };
  post(std::move(batch), std::move(job), std::move(done));
}

void CommitQueue::post(Batch batch, std::function<void(Outcome&)> job, Done done) {
  queued_rows_ += batch.size();
  thread_.post(
      [this, batch = std::move(batch), job = std::move(job), done = std::move(done)]() mutable {
        queued_rows_ -= batch.size();
        Outcome outcome;
        try {
          writer_.add(std::move(batch));
          job(outcome);
        } catch (const std::exception& error) {
          outcome.error = error.what();
        }
        unwritten_rows_ = writer_.unwritten_rows();
        const std::string before = exchange_failure(outcome.error);
        if (done) {
          done(outcome);
        } else if (outcome.error != before) {
          notice(outcome.error.empty() ? "the session can be written again" : outcome.error);
        }
      });
}

std::string CommitQueue::exchange_failure(const std::string& failure) {
  const std::lock_guard lock(mutex_);
  return std::exchange(failure_, failure);
}

std::string CommitQueue::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace opsample
