#include "daemon/recording.h"

#include "libsample/store/source_names.h"

namespace opsample {
namespace {

void add_counts(Status& sum, const Status& part) {
  sum.samples += part.samples;
  sum.idle += part.idle;
  sum.lost += part.lost;
}

}  // namespace

Recording::Recording(const SessionDirectory& directory, ImageFiles& files, Setup setup)
    : store_(directory, setup.keep_previous, std::move(setup.kernel_symbols), setup.limits),
      pipeline_(std::move(setup.rules), {std::move(setup.description), store_.last_ids()}, files),
      preserver_(directory, files, setup.limits.size),
      jit_namer_(files.openers()),
      code_namer_(files.openers()),
      on_first_sample_(std::move(setup.on_first_sample)) {}

void Recording::advance(MonotonicTime horizon) {
  pipeline_.advance(horizon);
  take_new_images();
}

// At once, since a file may be rebuilt soon after its first sample.
void Recording::take_new_images() {
  for (const CompiledCode::Correction& correction : pipeline_.compiled_code().take_corrections()) {
    pipeline_.counter().move_frame({&correction.from, correction.from_offset},
                                   {&correction.to, correction.to_offset});
  }
  for (const SampledImage& sampled : pipeline_.counter().take_new_images()) {
    const ImagePtr& image = sampled.mapping.image;
    if (image->is_opaque) continue;
    if (on_first_sample_) on_first_sample_(*image);
    if (is_kernel_code(image->row.kind)) store_.name_in_kernel(sampled.id, image);
    jit_namer_.watch(sampled.id, image);
    code_namer_.add(sampled.id, *image);
    preserver_.add(sampled);
    has_own_code_ |= image->row.kind == ImageKind::kCode ||
                     (image->row.kind == ImageKind::kElf && !is_system_code(image->row.path));
  }
  code_namer_.go_on();
  // A restart removes the copies that no session has, which would include the new run's.
  settle_restarts();
  if (restarts_.empty()) preserver_.start_copies();
}

void Recording::take_rows() {
  take_new_images();
  Batch batch = pipeline_.counter().take_batch();
  jit_namer_.add_frames(batch.frames);
  rows_.append(std::move(batch));
}

Batch Recording::finished_rows() {
  take_rows();
  preserver_.collect(rows_);
  jit_namer_.collect(rows_);
  code_namer_.collect(rows_);
  return std::exchange(rows_, {});
}

void Recording::commit() {
  store_.commit(finished_rows(), pipeline_.counter());
  jit_namer_.read_some();
}

void Recording::ask_for_names() {
  take_rows();
  awaited_copies_ = preserver_.asked();
  jit_namer_.read_all();
  pipeline_.compiled_code().read_all();
}

bool Recording::has_names() {
  const bool has_read_dumps = pipeline_.compiled_code().is_up_to_date();
  take_new_images();
  return jit_namer_.is_up_to_date() && has_read_dumps && code_namer_.is_up_to_date() &&
         preserver_.has_settled(awaited_copies_);
}

void Recording::flush(bool roll_up, CommitQueue::Done done) {
  store_.flush(finished_rows(), roll_up, std::move(done));
}

void Recording::restart(std::optional<std::string> save_as, CommitQueue::Done done) {
  const auto has_emptied = std::make_shared<std::promise<bool>>();
  Batch last_rows = finished_rows();
  restarts_.push_back({has_emptied->get_future(), pipeline_.counter().status()});
  store_.restart(std::move(last_rows), std::move(save_as), preserver_.forget(),
                 [has_emptied, done = std::move(done)](const CommitQueue::Outcome& outcome) {
                   has_emptied->set_value(outcome.error.empty() || outcome.saved);
                   done(outcome);
                 });
  jit_namer_.forget();
  code_namer_.forget();
  pipeline_.begin_run();
}

void Recording::settle_restarts() {
  for (; !restarts_.empty(); restarts_.pop_front()) {
    Restart& restart = restarts_.front();
    if (restart.has_emptied.wait_for(Nanoseconds(0)) != std::future_status::ready) return;
    add_counts(unsaved_, restart.counts);
    if (restart.has_emptied.get()) unsaved_ = {};
  }
}

Status Recording::status() {
  settle_restarts();
  Status status = pipeline_.counter().status();
  add_counts(status, unsaved_);
  status.store_error = store_.failure();
  status.has_own_code = has_own_code_;
  return status;
}

}  // namespace opsample
