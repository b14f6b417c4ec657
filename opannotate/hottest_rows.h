#pragma once

// --rows, for listings: the samples of all but the hottest rows are taken out, and summed up.

#include "libsample/annotate/annotated_assembly.h"
#include "libsample/annotate/annotated_source.h"
#include "libsample/render/labels.h"

namespace opsample {

// Files that have no line left go too.
Rest keep_hottest_lines(AnnotatedSource& source, std::size_t most,
                        const std::function<double(const LineCosts&)>& rank);

Rest keep_hottest_instructions(std::vector<AnnotatedPiece>& pieces, std::size_t most);

}  // namespace opsample
