#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/annotate/source_files.h"

namespace opsample {

// The files of a listing whose text can't be read.
class MissingSources {
 public:
  void add(std::string_view path, const SourceFile& source);
  bool empty() const { return paths_.empty(); }
  // Which they are, why, and the cure. It counts them, unless they have a share of the samples.
  std::string message(double percent = 0) const;

 private:
  std::set<std::string> paths_;
  std::vector<std::string> named_;  // the first few, with their problems
};

}  // namespace opsample
