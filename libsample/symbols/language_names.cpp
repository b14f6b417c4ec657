#include "libsample/symbols/language_names.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

// A function's name ends with a number, and a module's own code has a fixed name.
bool ends_like_ocaml(std::string_view name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  return (last + 1 < name.size() && name[last] == '_') || name.ends_with("entry") ||
         name.ends_with("code_begin") || name.ends_with("code_end");
}

// Takes "$2b", or "$$2b" where the dollar also separates. Only punctuation is taken for an escape,
// since "$add" is a separator and a name.
std::optional<char> take_ocaml_escape(std::string_view& rest) {
  if (!rest.starts_with('$')) return std::nullopt;
  const std::size_t dollars = rest.starts_with("$$") ? 2 : 1;
  const auto code = parse_integer<unsigned char>(rest.substr(dollars, 2), 16);
  if (!code || !absl::ascii_ispunct(*code)) return std::nullopt;
  rest.remove_prefix(dollars + 2);
  return static_cast<char>(*code);
}

}  // namespace

// OCaml 4 separates with "__". OCaml 5 does so between modules, and puts '.' or '$' after the last.
std::optional<std::string> ocaml_name(std::string_view symbol) {
  constexpr std::string_view kPrefix = "caml";
  if (!symbol.starts_with(kPrefix)) return std::nullopt;
  std::string_view rest = symbol.substr(kPrefix.size());
  if (rest.empty() || rest[0] < 'A' || rest[0] > 'Z' || !ends_like_ocaml(rest)) return std::nullopt;
  std::string name;
  bool has_module = false;
  bool is_past_modules = false;
  while (!rest.empty()) {
    if (const auto escaped = take_ocaml_escape(rest)) {
      name += *escaped;
      continue;
    }
    const bool is_old_separator = !is_past_modules && rest.starts_with("__");
    const bool is_new_separator = rest[0] == '.' || rest[0] == '$';
    name += is_old_separator || is_new_separator ? '.' : rest[0];
    has_module |= is_old_separator || is_new_separator;
    is_past_modules |= is_new_separator;
    rest.remove_prefix(is_old_separator ? 2 : 1);
  }
  return has_module ? std::optional(name) : std::nullopt;
}

std::optional<std::string> fortran_name(std::string_view symbol) {
  constexpr std::string_view kMark = "_MOD_";
  const std::size_t mark =
      symbol.starts_with("__") ? symbol.find(kMark, 3) : std::string_view::npos;
  if (mark == std::string_view::npos) return std::nullopt;
  const std::string_view module = symbol.substr(2, mark - 2);
  const std::string_view procedure = symbol.substr(mark + kMark.size());
  // The compiler lowers every name, and so the mark is all that has capitals.
  if (module[0] < 'a' || module[0] > 'z' || procedure.empty() || module != lower_case(module) ||
      (!procedure.starts_with("__") && procedure != lower_case(procedure))) {
    return std::nullopt;
  }
  return fmt::format("{}::{}", module, procedure);
}

// The unit, the classes and procedures around it, the mark, its name, and a dollar before the type
// of each parameter. Two come before the result's.
std::optional<std::string> pascal_name(std::string_view symbol) {
  constexpr std::string_view kMark = "_$$_";
  const std::size_t mark = symbol.find(kMark);
  if (mark == 0 || mark == std::string_view::npos) return std::nullopt;
  std::string_view scope = symbol.substr(0, mark);
  if (scope.starts_with("P$") && !scope.starts_with("P$_$")) scope.remove_prefix(2);  // a program
  std::string name;
  const std::string scopes = absl::StrReplaceAll(std::string(scope), {{"$_$", "."}, {"_$_", "."}});
  for (const std::string_view part : split(scopes, '.')) {
    if (!part.empty()) name.append(part.substr(0, part.find('$'))).push_back('.');
  }
  std::string_view rest = symbol.substr(mark + kMark.size());
  if (rest.starts_with('$')) rest.remove_prefix(1);  // an operator
  rest = rest.substr(0, rest.find("$$"));
  const std::size_t end = std::min(rest.find('$'), rest.size());
  if (end == 0) return std::nullopt;
  name += rest.substr(0, end);
  if (end + 1 >= rest.size()) return name;
  const std::string types(rest.substr(end + 1));
  // A long list is replaced with its checksum.
  if (types.starts_with("crc")) return name + "(...)";
  return fmt::format("{}({})", name, absl::StrReplaceAll(types, {{"$", ", "}}));
}

}  // namespace opsample
