#pragma once

#include <map>
#include <memory>
#include <string>

#include "daemon/images/image.h"

namespace opsample {

// The vdso is an ELF file that exists only in memory. This gives each one a file, so that it is
// copied and named like any other. Processes of one word size share theirs.
class VdsoImages {
 public:
  // This process's own, for a mapping at this address; null for one of the other word size.
  std::shared_ptr<Image> native(RuntimeAddress address);
  std::shared_ptr<Image> with_contents(const std::string& bytes);
  Fd open(const Image& image) const;

 private:
  struct Entry {
    std::shared_ptr<Image> image;
    Fd file;
  };

  std::shared_ptr<Image> native_;
  std::map<std::string, Entry> by_contents_;
};

}  // namespace opsample
