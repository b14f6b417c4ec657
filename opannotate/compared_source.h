#pragma once

#include "libsample/query/comparison_options.h"
#include "opannotate/annotate_options.h"

namespace opsample {

// Prints the new side's sources with what each line cost on both sides. Returns the exit status.
int report_compared_source(const ComparisonRequest& request, const AnnotateOptions& options,
                           Presenter& presenter);

}  // namespace opsample
