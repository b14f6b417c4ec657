#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/report/report_options.h"
#include "opannotate/listing_style.h"

namespace opsample {

struct AnnotateOptions {
  enum class Format { kText, kJson, kCsv };

  Format format = Format::kText;
  std::optional<std::string> output_folder{};
  std::vector<std::string> included_files{};
  std::vector<std::string> excluded_files{};
  double threshold = 0;
  std::vector<std::string> introduction{};  // the opening comment, up to the profile's header
  ListingStyle style{};

  std::string opening_comment(const Profile& profile, const Costs& shown) const;
};

// Prints or writes the annotated sources. Throws if there is no source to show.
void report_source(const Profile& profile, const AnnotateOptions& options, SourceFiles& sources);

}  // namespace opsample
