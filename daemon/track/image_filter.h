#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "daemon/images/per_image.h"
#include "daemon/track/tasks.h"
#include "libsample/base/text.h"

namespace opsample {

// The programs and libraries that were given to --image.
class ImageFilter {
 public:
  explicit ImageFilter(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {}

  bool passes_everything() const { return patterns_.empty(); }
  // Never true of null.
  bool names(const ImagePtr& image) {
    if (!image) return false;
    std::optional<bool>& is_named = verdicts_[image];
    if (!is_named) {
      is_named = std::ranges::any_of(patterns_, [&](const std::string& pattern) {
        return path_matches(pattern, image->row.path);
      });
    }
    return *is_named;
  }
  void tidy() { verdicts_.forget_gone(); }

 private:
  std::vector<std::string> patterns_;
  PerImage<std::optional<bool>> verdicts_;
};

}  // namespace opsample
