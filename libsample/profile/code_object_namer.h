#pragma once

#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/name_code.h"

namespace opsample {

// Names the sites of one image that lie in code objects. A runtime compiles a function several
// times, and each process has its own copy; all of those become one function.
class CodeObjectNamer {
 public:
  CodeObjectNamer(CodeImage& image, const Naming& naming) : image_(image), naming_(naming) {}

  void name(Site& site);

 private:
  const Function* intern(Language language, const SourceFrame& frame, bool is_inlined);

  CodeImage& image_;
  const Naming& naming_;
  absl::flat_hash_map<std::tuple<Language, std::string_view, std::string_view, std::uint32_t, bool>,
                      const Function*>
      functions_;
};

// Once all sites are named: makes a function that is inlined in several scripts one, in its own
// file.
void join_inlined_functions_of_scripts(Profile& profile);

}  // namespace opsample
