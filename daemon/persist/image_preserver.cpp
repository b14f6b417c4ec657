#include "daemon/persist/image_preserver.h"

#include <algorithm>

#include "daemon/images/safe_lookup.h"
#include "daemon/persist/remembered_contents.h"
#include "libsample/base/error.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

constexpr auto kGiveUpOnFailingCopy = std::chrono::minutes(10);

}  // namespace

ImagePreserver::ImagePreserver(const SessionDirectory& directory, ImageFiles& files,
                               std::uint64_t max_size)
    : files_(files), folder_(std::make_shared<ImageCopies>(directory, max_size)) {}

void ImagePreserver::add(const SampledImage& sampled) {
  owner_.check();
  const ImagePtr& image = sampled.mapping.image;
  ImageFiles::Open open = files_.opener_of(sampled.mapping, sampled.mapped_by);
  if (!open) return;
  ImageRow row = image->row;
  row.id = sampled.id;
  if (copied_[image].is_known()) row.identity = copied_[image];
  copies_.push_back({++asked_, image, std::move(row), std::move(open)});
}

void ImagePreserver::start_copies() {
  if (copies_.empty() || copies_.back().outcome) return;
  for (Copy& copy : copies_) {
    if (copy.outcome) continue;
    copy.outcome = files_.openers().ask(
        Lane::of_device(copy.image->mapped_as.device), Urgency::kBackground,
        [folder = folder_, image = copy.image, row = copy.row, open = std::move(copy.open)] {
          return copy_image(*folder, *image, row, open());
        });
  }
}

ImagePreserver::Outcome ImagePreserver::copy_image(ImageCopies& copies, const Image& image,
                                                   ImageRow row, const Fd& file) {
  std::string problem = "its file was gone or changed before it could be copied";
  std::string failure;
  if (file && image.stamp.size > static_cast<std::int64_t>(kLargestImageCopy)) {
    problem = "its file is too large to copy (over 1 GiB), and has no build ID";
  } else if (file) {
    const RememberedContents remembered(file, PrivateCache::of_this_user());
    ImageIdentity contents;
    try {
      errno = 0;
      contents = copies.keep({file, image.closed_folders, row.kind == ImageKind::kVdso,
                              remembered.likely(), remembered.can_be_kept()});
    } catch (const Error& error) {
      throw_if_passing_fault(errno);
      failure = error.what();
      contents = contents_of(file, remembered.likely());
    }
    remembered.keep(contents);
    if (FileStamp::of(checked_status(file)) == image.stamp) {
      row.identity.content_hash = contents.content_hash;
      row.identity.checksum = contents.checksum;
    }
  }
  if (!row.identity.is_known() && row.problem.empty()) row.problem = problem;
  return {std::move(row), std::move(failure)};
}

bool ImagePreserver::has_settled(std::uint64_t count) const {
  return std::ranges::all_of(copies_, [&](const Copy& copy) {
    return copy.number > count || (copy.outcome && copy.outcome->is_settled());
  });
}

bool ImagePreserver::has_stuck_copy() const {
  return std::ranges::any_of(copies_, [](const Copy& copy) {
    return copy.outcome && !copy.outcome->is_answered() && copy.outcome->failure().empty();
  });
}

void ImagePreserver::collect(Batch& batch) {
  owner_.check();
  copied_.forget_gone();
  std::erase_if(copies_, [&](const Copy& copy) {
    const Outcome* outcome = copy.outcome ? copy.outcome->get() : nullptr;
    if (outcome == nullptr) {
      return copy.late_since && monotonic_now() - *copy.late_since > kGiveUpOnFailingCopy &&
             !copy.outcome.value().failure().empty();
    }
    if (!outcome->failure.empty() &&
        std::exchange(last_failure_, outcome->failure) != outcome->failure)
      notice(outcome->failure);
    copied_[copy.image] = outcome->row.identity;
    batch.images.push_back(outcome->row);
    return true;
  });
  for (Copy& copy : copies_) {
    if (copy.late_since || !copy.outcome || !copy.outcome->is_settled()) continue;
    copy.late_since = monotonic_now();
    batch.images.emplace_back(copy.row).problem = why_unanswered(*copy.outcome);
  }
}

std::set<std::string> ImagePreserver::forget() {
  copies_.clear();
  std::set<std::string> hashes;
  copied_.for_each([&](const ImageIdentity& identity) { hashes.insert(identity.content_hash); });
  return hashes;
}

}  // namespace opsample
