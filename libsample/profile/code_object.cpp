#include "libsample/profile/code_object.h"

#include <algorithm>
#include <limits>

namespace opsample {

const std::vector<std::string>& shown_frames_names() {
  static const std::vector<std::string> names{"mixed", "script", "native"};
  return names;
}

std::string_view language_title(Language language) {
  switch (language) {
    case Language::kPython: return "Python";
    case Language::kJavaScript: return "JavaScript";
    case Language::kJava: return "Java";
    case Language::kStub: break;
  }
  return "generated";
}

Range<ElfAddress> CodeObject::extent() const {
  const ElfAddress first{raw(start())};
  // Half of the address space is the kernel's, so only a damaged row could wrap around.
  const bool is_sound = row.address && raw(first) <= std::numeric_limits<std::int64_t>::max();
  return {first, first + (is_sound ? row.code.size() : 0)};
}

InlineChain CodeObject::chain_at(FileOffset offset) const {
  constexpr std::size_t kDeepestInlining = 256;
  InlineChain chain;
  SourceFrame real{.function = row.name, .declared = {row.file, row.first_line}};
  const auto end =
      std::ranges::upper_bound(lines, FileOffset{offset - start()}, {}, &CodeLineRow::offset);
  for (auto line = std::make_reverse_iterator(end);
       line != lines.rend() && line->offset == (end - 1)->offset && chain.size() < kDeepestInlining;
       ++line) {
    const std::string_view file = line->file.empty() && line->depth == 0 ? row.file : line->file;
    const SourceLine position = line->line == 0 ? SourceLine{} : SourceLine{file, line->line};
    // V8 tells of a function that is inlined from another file by its lines alone.
    const bool is_unnamed = row.language == Language::kJavaScript && file != row.file;
    if (line->depth == 0 && is_unnamed) {
      chain.push_back({"[unnamed]", position, {file, 0}});
    } else if (line->depth == 0) {
      real.position = position;
    } else {
      chain.push_back({line->name, position, {file, 0}});
    }
  }
  chain.push_back(real);
  return chain;
}

}  // namespace opsample
