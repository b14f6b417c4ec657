#pragma once

#include <functional>
#include <optional>

#include "daemon/images/image.h"
#include "daemon/images/openers.h"

namespace opsample {

// How later stages get at an image's bytes, wherever the source found them. Each source derives
// from this class, which by itself has no files.
class ImageFiles {
 public:
  explicit ImageFiles(Openers& openers) : openers_(openers) {}
  ImageFiles(const ImageFiles&) = delete;
  ImageFiles& operator=(const ImageFiles&) = delete;
  virtual ~ImageFiles() = default;

  // Runs on an opener thread. It gives the file as it was when it was mapped, or an empty Fd if
  // that can no longer be had. It throws for a passing fault.
  using Open = std::function<Fd()>;
  // Null for an image that has no file.
  virtual Open opener_of(const Mapping& /*mapping*/, Tid /*mapped_by*/) { return nullptr; }

  // Has an opener thread pass the mapping's file to `use`.
  template <class Use>
  auto read(const Mapping& mapping, Tid mapped_by, Urgency urgency, Use use) {
    Open open = opener_of(mapping, mapped_by);
    if (!open) return Answer(use(Fd()));
    return openers_.ask(Lane::of_device(mapping.image->mapped_as.device), urgency,
                        [open = std::move(open), use = std::move(use)] { return use(open()); });
  }

  Openers& openers() { return openers_; }

 private:
  Openers& openers_;
};

}  // namespace opsample
