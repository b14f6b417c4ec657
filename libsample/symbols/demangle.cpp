#include "libsample/symbols/demangle.h"

#include "config.h"
// After config.h, which keeps it from declaring basename again.
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include <array>
#include <cstdlib>
#include <memory>
#include <optional>

#include "libsample/base/text.h"
#include "libsample/symbols/language_names.h"

namespace opsample {
namespace {

// Just past the '>' that closes the '<' at `open`; npos if there is none.
std::size_t end_of_arguments(std::string_view name, std::size_t open) {
  int depth = 0;
  for (std::size_t i = open; i < name.size(); ++i) {
    if (name[i] == '<') ++depth;
    if (name[i] == '>' && name[i - 1] != '-' && --depth == 0) return i + 1;
  }
  return std::string_view::npos;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at)) {
    text.replace(at, from.size(), to);
  }
}

std::string shorten_standard_names(std::string name) {
  replace_all(name, "std::__cxx11::", "std::");
  replace_all(name, "std::__1::", "std::");
  for (const std::string_view usual :
       {", std::allocator<", ", std::char_traits<", ", std::less<", ", std::equal_to<",
        ", std::hash<", ", std::default_delete<"}) {
    for (auto at = name.find(usual); at != std::string::npos; at = name.find(usual, at)) {
      const std::size_t end = end_of_arguments(name, at + usual.size() - 1);
      if (end == std::string::npos) break;
      name.erase(at, end - at);
    }
  }
  replace_all(name, " >", ">");
  replace_all(name, "std::basic_string<char>", "std::string");
  return name;
}

std::string cut_to_limit(std::string name) {
  if (name.size() > kLongestSymbolName)
    name.replace(kLongestSymbolName, std::string::npos, "[cut]");
  return name;
}

std::optional<std::string> by_libiberty(std::string_view name, int language) {
  const std::unique_ptr<char, decltype(&std::free)> plain(
      ::cplus_demangle(std::string(name).c_str(), DMGL_PARAMS | DMGL_ANSI | language), &std::free);
  return plain ? std::optional<std::string>(plain.get()) : std::nullopt;
}

std::optional<std::string> name_with_types(std::string_view name) {
  if (name.starts_with("_Z") || name.starts_with("_R")) return by_libiberty(name, DMGL_AUTO);
  // D's demangler recurses without a limit.
  constexpr std::size_t kLongestDName = 4096;
  if (name.starts_with("_D") && name.size() <= kLongestDName) return by_libiberty(name, DMGL_DLANG);
  return pascal_name(name);
}

}  // namespace

std::string demangle_ada(std::string_view name) {
  const auto plain = by_libiberty(name, DMGL_GNAT);
  // It puts what it can't decode in angle brackets.
  return cut_to_limit(plain && !plain->starts_with('<') ? *plain : std::string(name));
}

std::string demangle(std::string_view name, Demangling style) {
  std::string result(name);
  if (style != Demangling::kNone) {
    if (name == "_Dmain") return "D main";  // its space parts no type from a name
    if (auto plain = ocaml_name(name)) return cut_to_limit(std::move(*plain));
    if (auto plain = fortran_name(name)) return cut_to_limit(std::move(*plain));
    if (auto plain = name_with_types(name)) result = std::move(*plain);
  }
  result = cut_to_limit(std::move(result));
  if (style == Demangling::kShort && result != name) return without_signature(result);
  return style == Demangling::kSmart ? shorten_standard_names(std::move(result)) : result;
}

std::string without_template_arguments(std::string_view name) {
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    result += name[i];
    if (name[i] != '<' || i == 0 || result.ends_with("operator<") ||
        result.ends_with("operator<<")) {
      continue;
    }
    const std::size_t end = end_of_arguments(name, i);
    if (end == std::string_view::npos) return result.append(name.substr(i + 1));
    result += '>';
    i = end - 1;
  }
  return result;
}

std::string without_signature(std::string_view name) {
  std::string outline = without_template_arguments(name);
  if (outline.starts_with('<')) return outline;  // Rust's "<Type as Trait>::method"
  std::string result;
  int depth = 0;
  for (std::size_t i = 0; i < outline.size(); ++i) {
    const std::string_view rest = std::string_view(outline).substr(i);
    const bool is_kept_whole = rest.starts_with("(anonymous namespace)") ||
                               (rest.starts_with("()") && result.ends_with("operator"));
    if (depth == 0 && is_kept_whole) {
      result += rest.substr(0, rest.find(')') + 1);
      i += rest.find(')');
    } else if (rest.front() == '(' || rest.front() == ')') {
      depth += rest.front() == '(' ? 1 : -1;
    } else if (depth == 0 && i > 0 && outline[i - 1] == ')' &&
               (rest.starts_with(" const") || rest.starts_with(" volatile") ||
                rest.starts_with(" &") || rest.starts_with(" ["))) {
      i += std::min(rest.find(':'), rest.size()) - 1;
    } else if (depth == 0 && rest.front() == ' ' && result.find("operator") == std::string::npos &&
               name.find("thunk to ") == std::string_view::npos) {
      result.clear();  // a return type
    } else if (depth == 0) {
      result += rest.front();
    }
  }
  return result.empty() || depth != 0 ? outline : result;
}

}  // namespace opsample
