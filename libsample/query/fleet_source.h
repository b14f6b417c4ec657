#pragma once

#include <string>

#include "libsample/profile/sample_source.h"

namespace opsample {

// A fleet's samples. `opfleet fetch` has the server select them and add them up into a small
// session, so reports link no network code, and read a fleet exactly as they read one machine.
class FleetSource : public SampleSource {
 public:
  explicit FleetSource(std::string url) : url_(std::move(url)) {}

  std::string name() const override { return url_; }
  void add_to(Profile& profile, ImageCatalog& images, const Selection& selection,
              Detail detail) const override;

 private:
  std::string url_;
};

}  // namespace opsample
