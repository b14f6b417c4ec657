#include "libsample/terminal/fit_name.h"

#include <absl/strings/str_replace.h>

#include "libsample/render/labels.h"
#include "libsample/symbols/demangle.h"
#include "libsample/terminal/text_layout.h"

namespace opsample {

std::string fit_name(const Function& function, std::size_t width) {
  std::string name = frame_label(function);
  const auto fits = [&] { return display_width(name) <= width; };
  if (fits()) return name;
  name = without_template_arguments(name);
  if (fits()) return name;
  name = short_label(function);
  if (fits()) return name;
  name = absl::StrReplaceAll(name, {{"(anonymous namespace)::", ""},
                                    {"std::__cxx11::", "std::"},
                                    {"[abi:cxx11]", ""},
                                    {"::<>", ""},
                                    {"<>", ""}});
  // Of "a::b::c" the last two parts say most: the class and its method.
  const std::string whole = name;
  for (auto scope = whole.find("::"); !fits() && scope != whole.rfind("::");
       scope = whole.find("::", scope + 2))
    name = "…" + whole.substr(scope + 2);
  const std::size_t method = whole.rfind("::");
  if (fits() || method == std::string::npos) return cut_middle(name, width);
  constexpr std::size_t kLeastOfAClass = 4;
  const std::string_view end = std::string_view(whole).substr(method);
  if (display_width(end) + kLeastOfAClass > width) return cut_middle(end.substr(2), width);
  const std::size_t outer = method == 0 ? std::string::npos : whole.rfind("::", method - 1);
  const std::size_t start = outer == std::string::npos ? 0 : outer + 2;
  return cut_end(whole.substr(start, method - start), width - display_width(end)).append(end);
}

}  // namespace opsample
