#pragma once

#include "libsample/compare/comparison.h"
#include "libsample/query/comparison_options.h"

namespace opsample {

struct OpenedComparison {
  Comparison comparison;
  std::vector<std::string> caveats;
};
// `wanted` says which gaps in the names are worth a caveat.
OpenedComparison open_comparison(const ComparisonRequest& request, Detail detail, Names names,
                                 Names wanted, SourceFiles& sources);

// Throws if stacks are wanted and a side has none.
void require_stacks(const Comparison& comparison, Detail detail);

}  // namespace opsample
