#pragma once

// Lines and inline chains that have been worked out before. A cache can be deleted at any time, and
// one that is damaged counts as empty.

#include <map>
#include <optional>
#include <string>

#include "libsample/symbols/image_locator.h"
#include "libsample/symbols/source_location.h"

namespace opsample {

using KnownLines = std::map<ElfAddress, InlineChain>;

std::string encode_lines(const KnownLines& lines);
KnownLines load_lines(const std::string& path, StringPool& strings);

// The user's cache file for this debug file, keyed by its identity; none if the debug file is too
// small to be worth one.
std::optional<std::string> line_cache_path(const LocatedFile& dwarf);
// Failure is silent: the next report is only slower.
void store_line_cache(const std::string& path, const KnownLines& lines);

}  // namespace opsample
