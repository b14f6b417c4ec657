#pragma once

#include "opannotate/annotate_options.h"

namespace opsample {

// Prints the annotated disassembly. Throws if there is none to show.
void report_assembly(const Profile& profile, const AssemblyRequest& request,
                     const AnnotateOptions& options, SourceFiles& sources, Presenter& presenter);

}  // namespace opsample
