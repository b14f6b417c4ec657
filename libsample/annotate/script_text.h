#pragma once

#include <string_view>

#include "libsample/annotate/source_files.h"

namespace opsample {

// Whether a script's name can be a file's, unlike "<string>" or "node:fs".
bool names_a_file(std::string_view recorded);

// False if the text can't be the one that the image's code objects were made from. A script has no
// build ID, and its path may mean another file in a container, or after an edit.
bool may_be_text_of(const SourceText& text, std::string_view recorded, const CodeImage& image);

}  // namespace opsample
