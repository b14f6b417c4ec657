#include "daemon/persist/store_writer.h"

#include <algorithm>

#include "libsample/store/image_copies.h"

namespace opsample {
namespace {

constexpr auto kRollUpInterval = std::chrono::seconds(60);

}  // namespace

StoreWriter::StoreWriter(const SessionDirectory& directory, bool keep_previous,
                         std::optional<KernelSymbols> kernel_symbols, StoreLimits limits)
    : directory_(directory),
      store_(directory),
      retention_(directory, store_, limits),
      kernel_namer_(std::move(kernel_symbols)) {
  remove_partial_copies(directory_);
  if (!keep_previous) return;
  if (!store_.has_samples()) {
    store_.reset();
    return;
  }
  store_.move_to(std::string(kPreviousSession), SessionWriter::IfTaken::kReplace);
  prune_image_copies(directory_);
}

void StoreWriter::add(Batch batch) {
  owner_.check();
  kernel_namer_.name_frames(batch);
  // In the order of the table's key, each row goes at its end.
  std::ranges::sort(batch.counts, {},
                    [](const CountRow& row) { return std::tie(row.slice, row.key); });
  unwritten_.append(std::move(batch));
}

void StoreWriter::write() {
  owner_.check();
  retention_.check_room();
  store_.write(unwritten_);
  const bool has_new_copies = std::ranges::any_of(unwritten_.images, [](const ImageRow& image) {
    return !image.identity.content_hash.empty();
  });
  unwritten_ = {};
  if (has_new_copies) retention_.limit_copies();
}

void StoreWriter::maintain(const LivingRows& living, UnusedRows* unused) {
  if (unused != nullptr) retention_.remove(std::move(*unused));
  retention_.run(living, wall_now());
  if (monotonic_now() - rolled_up_ >= kRollUpInterval) roll_up();
}

void StoreWriter::roll_up() {
  rolled_up_ = monotonic_now();
  store_.roll_up();
}

bool StoreWriter::save_as(const std::string& name) {
  write();
  if (!store_.has_samples()) return false;
  store_.move_to(name, SessionWriter::IfTaken::kRefuse);
  return true;
}

void StoreWriter::reset(const std::set<std::string>& still_mapped) {
  owner_.check();
  store_.reset();
  retention_.start_over();
  unwritten_ = {};
  kernel_namer_.forget();
  prune_image_copies(directory_, still_mapped);
}

}  // namespace opsample
