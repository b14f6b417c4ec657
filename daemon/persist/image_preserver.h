#pragma once

#include <list>
#include <memory>
#include <set>
#include <string>

#include "daemon/count/sample_counter.h"
#include "daemon/images/image_files.h"
#include "daemon/images/per_image.h"
#include "libsample/base/owner_thread.h"
#include "libsample/store/image_copies.h"

namespace opsample {

// Has each sampled file hashed and copied to `images/`, so that it can be named after it has been
// rebuilt or deleted. Openers do the copying.
class ImagePreserver {
 public:
  // `max_size` is the limit on the folder, or 0.
  ImagePreserver(const SessionDirectory& directory, ImageFiles& files, std::uint64_t max_size);

  // Ignores an image that has no file. The copy is made after the next start_copies().
  void add(const SampledImage& sampled);
  void start_copies();

  // How many copies have been asked for; and whether that many are done, or late.
  std::uint64_t asked() const { return asked_; }
  bool has_settled(std::uint64_t count) const;
  // Whether a file system has left one of the copies waiting.
  bool has_stuck_copy() const;

  // Adds the rows of the images that have been copied, or are late.
  void collect(Batch& batch);
  // Drops the copies that are under way. Returns the hashes of the files that are still mapped.
  std::set<std::string> forget();

 private:
  struct Outcome {
    ImageRow row;
    std::string failure{};  // to be logged
  };
  struct Copy {
    std::uint64_t number;
    ImagePtr image;
    ImageRow row;
    ImageFiles::Open open;
    std::optional<Answer<Outcome>> outcome{};  // once it has started
    std::optional<MonotonicTime> late_since{};
  };

  static Outcome copy_image(ImageCopies& copies, const Image& image, ImageRow row, const Fd& file);

  OwnerThread owner_;
  ImageFiles& files_;
  std::shared_ptr<ImageCopies> folder_;
  std::list<Copy> copies_;
  std::uint64_t asked_ = 0;
  // After a reset, a file that has gone meanwhile is still known by its earlier copy.
  PerImage<ImageIdentity> copied_;
  std::string last_failure_;
};

}  // namespace opsample
