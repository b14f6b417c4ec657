#pragma once

#include "libsample/annotate/annotated_source.h"
#include "opannotate/annotate_options.h"

namespace opsample {

// Keeps the files that pass the filters and the threshold, and their rows.
void select_files(AnnotatedSource& source, const AnnotateOptions& options, const Costs& total);

// Which line a row of JSON or CSV is about.
void add_line_fields(Fields& fields, const LineRow& row, SourceFiles& sources);

// Prints or writes the annotated sources. Throws if there is no source to show.
void report_source(const Profile& profile, const AnnotateOptions& options, SourceFiles& sources,
                   Presenter& presenter);

}  // namespace opsample
