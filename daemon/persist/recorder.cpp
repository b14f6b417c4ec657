#include "daemon/persist/recorder.h"

#include <algorithm>
#include <map>

#include "libsample/base/error.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr auto kRollUpInterval = 60s;

// `image` is the copier's own copy of the tracked one.
ImageRow copy_image(ImageCopies& copies, Image image, const Fd& file, std::uint64_t largest_copy,
                    std::string& last_failure) {
  ImageRow& row = image.row;
  const FileStamp stamp = image.stamp;
  // After a reset, a file that has gone meanwhile is still known by its earlier copy.
  if (image.copied.valid()) row.identity = image.copied.get().identity;
  std::string failure = "its file was gone or changed before it could be copied";
  if (file && stamp.size > static_cast<std::int64_t>(kLargestImageCopy)) {
    failure = "its file is too large to copy (over 1 GiB), and has no build ID";
  } else if (file) {
    std::string hash;
    try {
      hash = copies.keep({file, image.closed_folders, row.kind == ImageKind::kVdso, largest_copy});
    } catch (const Error& error) {
      if (std::exchange(last_failure, error.what()) != error.what()) notice(error.what());
      hash = content_hash_of(file);
    }
    if (FileStamp::of(file.status()) == stamp) row.identity.content_hash = hash;
  }
  if (!row.identity.is_known() && row.problem.empty()) row.problem = failure;
  return row;
}

}  // namespace

Recorder::Recorder(const SessionDirectory& directory, bool keep_previous,
                   std::optional<KernelSymbols> kernel_symbols, StoreLimits limits)
    : directory_(directory),
      store_(directory),
      largest_copy_(limits.size == 0 ? kLargestImageCopy : limits.size / 4),
      most_waiting_rows_(limits.waiting_rows),
      retention_(directory, store_, limits),
      image_copies_(directory),
      kernel_namer_(std::move(kernel_symbols)) {
  if (keep_previous) {
    const bool has_samples = store_.has_samples();
    if (has_samples) {
      store_.save_as(std::string(kPreviousSession), SessionWriter::IfTaken::kReplace);
    }
    store_.reset();
    if (has_samples) prune_image_copies(directory_);
  }
}

SampleCounter Recorder::make_counter(RunDescription description, ImageFiles& files) {
  return {std::move(description), store_.last_ids(),
          [this, &files](const Mapping& mapping, Tid tid) {
            preserve(mapping.image, files.open(mapping, tid));
          }};
}

void Recorder::preserve(const std::shared_ptr<Image>& image, Fd file) {
  const ImageRow& row = image->row;
  if (image->is_opaque) return;
  if (row.kind == ImageKind::kElf || row.kind == ImageKind::kVdso) {
    if (!image->copied.valid()) copied_images_.push_back(image);
    Image own{.row = row,
              .stamp = image->stamp,
              .closed_folders = image->closed_folders,
              .copied = image->copied};
    image->copied = copier_.post([this, own = std::move(own), file = std::move(file)]() mutable {
      const Fd source = std::move(file);  // closed here, however long the result is kept
      return copy_image(image_copies_, std::move(own), source, largest_copy_, last_copy_failure_);
    });
    writer_.post([this, copy = image->copied] { copies_.push_back(copy); });
  } else if (image->jit_map) {
    generated_code_.emplace_back(row.id, image);
    writer_.post([this, row, place = *image->jit_map] { jit_namer_.watch(row, place); });
  } else if (image->function && !image->function->name.empty()) {
    writer_.post(
        [this, symbol = SymbolRow{row.id, {}, image->function->size, image->function->name}] {
          arrived_.symbols.push_back(symbol);
        });
  } else if (image->base != RuntimeAddress{}) {
    writer_.post(
        [this, row, base = image->base, size = image->function ? image->function->size : 0] {
          kernel_namer_.watch(row, base, size);
        });
  }
}

void Recorder::commit(SampleCounter& counter) {
  counter.set_discarding(queued_rows_ + unwritten_rows_ > most_waiting_rows_);
  // The slice that was open when these were forgotten is in this batch.
  std::shared_ptr<UnusedRows> unused = std::exchange(forgotten_, retention_.take_unused());
  if (forgotten_) counter.forget(*forgotten_);
  auto job = [this, unused = std::move(unused), living = counter.living()](Outcome&) {
    write(false);
    if (unused) retention_.remove(std::move(*unused));
    retention_.run(living, wall_now());
    if (monotonic_now() - rolled_up_ < kRollUpInterval) return;
    rolled_up_ = monotonic_now();
    store_.roll_up();
  };
  post(counter.take_batch(), std::move(job), [this](const Outcome& outcome) {
    if (outcome.error != last_failure_) {
      notice(outcome.error.empty() ? "the session can be written again" : outcome.error);
    }
    last_failure_ = outcome.error;
  });
}

void Recorder::flush(Batch batch, bool roll_up, Done done) {
  const auto job = [this, roll_up](Outcome&) {
    write(true);
    if (roll_up) store_.roll_up();
  };
  post(std::move(batch), job, std::move(done));
}

void Recorder::restart(Batch batch, std::optional<std::string> save_as, Done done) {
  const auto job = [this, save_as = std::move(save_as)](Outcome& outcome) {
    if (save_as) {
      write(true);
      outcome.saved = store_.has_samples();
      if (outcome.saved) store_.save_as(*save_as, SessionWriter::IfTaken::kRefuse);
    }
    reset();
  };
  // The pruning takes its turn among the copies now, ahead of those of the next run.
  std::promise<void> emptied;
  std::vector<std::shared_future<ImageRow>> in_use;
  for (const auto& known : copied_images_) {
    if (const auto image = known.lock()) in_use.push_back(image->copied);
  }
  copier_.post([this, in_use, wait = emptied.get_future()] {
    wait.wait();
    std::set<std::string> hashes;
    for (const auto& copy : in_use) hashes.insert(copy.get().identity.content_hash);
    prune_image_copies(directory_, hashes);
  });
  post(std::move(batch), job, std::move(done));
  writer_.post([emptied = std::move(emptied)]() mutable { emptied.set_value(); });
}

void Recorder::post(Batch batch, std::function<void(Outcome&)> job, Done done) {
  queued_rows_ += batch.size();
  // An image goes some seconds after its process, and so after the last batch with its samples.
  std::erase_if(copied_images_, [](const auto& image) { return image.expired(); });
  std::vector<ImageId> finished;
  std::erase_if(generated_code_, [&](const auto& entry) {
    if (entry.second.expired()) finished.push_back(entry.first);
    return entry.second.expired();
  });
  writer_.post([this, finished, batch = std::move(batch), job = std::move(job),
                done = std::move(done)]() mutable {
    queued_rows_ -= batch.size();
    arrived_.append(std::move(batch));
    finished_images_ = std::move(finished);
    Outcome outcome;
    try {
      job(outcome);
    } catch (const std::exception& error) {
      outcome.error = error.what();
    }
    unwritten_rows_ = unwritten_.size();
    done(outcome);
  });
}

void Recorder::write(bool completely) {
  Batch batch = std::exchange(arrived_, {});
  kernel_namer_.name_frames(batch);
  jit_namer_.name_frames(batch, completely, finished_images_);
  const std::size_t copying = copies_.size();
  std::erase_if(copies_, [&](const std::shared_future<ImageRow>& copy) {
    if (!completely && copy.wait_for(0s) != std::future_status::ready) return false;
    batch.images.push_back(copy.get());
    return true;
  });
  // In the order of the table's key, each row goes at its end.
  std::ranges::sort(batch.counts, {},
                    [](const CountRow& row) { return std::tie(row.slice, row.key); });
  unwritten_.append(std::move(batch));
  retention_.check_room();
  store_.write(unwritten_);  // if it throws, the rows wait for the next try
  unwritten_ = {};
  if (copies_.size() < copying) retention_.limit_copies();
}

void Recorder::reset() {
  store_.reset();
  retention_.start_over();
  arrived_ = {};
  unwritten_ = {};
  copies_.clear();
  kernel_namer_.forget();
  jit_namer_.forget();
}

}  // namespace opsample
