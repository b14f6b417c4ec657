#pragma once

#include "opannotate/annotate_options.h"

namespace opsample {

// Prints or writes the annotated sources. Throws if there is no source to show.
void report_source(const Profile& profile, const AnnotateOptions& options, SourceFiles& sources);

}  // namespace opsample
