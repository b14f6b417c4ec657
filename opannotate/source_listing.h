#pragma once

#include <string>

#include "libsample/annotate/annotated_source.h"
#include "libsample/annotate/source_files.h"
#include "opannotate/listing_style.h"

namespace opsample {

// The comment that gives the file's total.
std::string file_comment(const AnnotatedFile& file, const SourceFile& source,
                         const ListingStyle& style);

// The numbers of the lines to print. Those with samples may lie past the end of the text.
std::vector<std::uint32_t> listed_lines(const AnnotatedFile& file, const SourceText& text,
                                        const ListingStyle& style);

// The file's lines, each behind its margin. A line keeps its bytes and its line end.
std::string source_listing(const AnnotatedFile& file, const SourceText& text,
                           const ListingStyle& style);

}  // namespace opsample
