#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "daemon/images/image_files.h"

namespace opsample {

// The vdso is an ELF file that exists only in memory. This gives each one a file, so that it is
// copied and named like any other. Processes of one word size share theirs. Any thread may use it.
class VdsoImages {
 public:
  VdsoImages();

  // This process's own, for a mapping at this address; null for one of the other word size.
  ImagePtr native(RuntimeAddress address) const;
  ImagePtr with_contents(const std::string& bytes);
  ImageFiles::Open opener_of(const Image& image);

 private:
  struct Entry {
    ImagePtr image;
    std::shared_ptr<const Fd> file;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> by_contents_;
  const ImagePtr native_;
};

}  // namespace opsample
