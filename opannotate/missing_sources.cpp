#include "opannotate/missing_sources.h"

#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {

void MissingSources::add(std::string_view path, const SourceFile& source) {
  constexpr std::size_t kMostNamed = 3;
  if (paths_.emplace(path).second && named_.size() < kMostNamed)
    named_.push_back(fmt::format("{} ({})", path, source.problem));
}

std::string MissingSources::message(double percent) const {
  std::vector<std::string> named = named_;
  if (paths_.size() > named.size())
    named.push_back(fmt::format("{} more", paths_.size() - named.size()));
  return fmt::format(
      "no source text for {}: {}; give the sources' folder with --search-dirs "
      "(`apt-get source PACKAGE` fetches a package's)",
      percent < 0.05 ? counted(paths_.size(), "file")
                     : fmt::format("{:.1f}% of the samples", percent),
      join(named, ", "));
}

}  // namespace opsample
