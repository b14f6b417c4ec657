#include "libsample/cli/output_format.h"

#include <utility>
#include <vector>

#include "libsample/base/text.h"

namespace opsample {

std::optional<std::string> format_of_file(std::string_view path) {
  const std::string name = lower_case(base_name(path));
  const std::vector<std::pair<std::string, std::string>> formats{
      {"*.html", "html"},           {"*.htm", "html"},
      {"*.json", "json"},           {"*.csv", "csv"},
      {"*.folded", "folded"},       {"*.svg", "flamegraph"},
      {"*.pprof", "pprof"},         {"*.pb.gz", "pprof"},
      {"*.callgrind", "callgrind"}, {"callgrind.out*", "callgrind"}};
  for (const auto& [pattern, format] : formats) {
    if (glob_matches(pattern, name)) return format;
  }
  return std::nullopt;
}

}  // namespace opsample
