#pragma once

#include <string>

#include "libsample/profile/sample_source.h"

namespace opsample {

class SessionSource : public SampleSource {
 public:
  explicit SessionSource(std::string path) : path_(std::move(path)) {}

  std::string name() const override { return path_; }
  void add_to(Profile& profile, ImageCatalog& images, const Selection& selection,
              Detail detail) const override;

 private:
  std::string path_;
};

}  // namespace opsample
