#include "libsample/annotate/script_text.h"

#include <algorithm>

#include "libsample/base/text.h"

namespace opsample {
namespace {

bool has_lines_beyond(std::uint32_t last, std::string_view recorded, const CodeObject& code) {
  return std::ranges::any_of(code.lines, [&](const CodeLineRow& row) {
    return row.line > last && (row.file.empty() ? code.row.file : row.file) == recorded;
  });
}

// Python's first line of a function or a class has its name, or else its first decorator.
// Nothing for "<lambda>" and its like, and for other languages.
std::optional<bool> is_defined_in(const SourceText& text, const CodeObjectRow& code) {
  const std::string_view name = std::string_view(code.name).substr(code.name.rfind('.') + 1);
  if (code.language != Language::kPython || name.ends_with('>') || code.first_line == 0)
    return std::nullopt;
  const std::string_view line = trim(text.line(code.first_line));
  return line.starts_with('@') || line.find(name) != std::string_view::npos;
}

}  // namespace

bool names_a_file(std::string_view recorded) {
  return !recorded.starts_with('<') && !recorded.starts_with('[') && !recorded.starts_with("node:");
}

bool may_be_text_of(const SourceText& text, std::string_view recorded, const CodeImage& image) {
  // A few may have been renamed while the program ran, so the majority decides.
  std::int64_t votes = 0;
  for (const CodeObject& code : image.code_objects) {
    // An empty module has a line 1, and V8 puts a module's end after its last line.
    if (has_lines_beyond(text.line_count() + 1, recorded, code)) return false;
    if (code.row.file != recorded) continue;
    if (const auto is_defined = is_defined_in(text, code.row)) votes += *is_defined ? 1 : -1;
  }
  return votes >= 0;
}

}  // namespace opsample
