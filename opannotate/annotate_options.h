#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "libsample/annotate/annotated_assembly.h"
#include "libsample/query/report_options.h"
#include "libsample/render/document.h"
#include "libsample/render/labels.h"
#include "libsample/terminal/presenter.h"
#include "opannotate/listing_style.h"

namespace opsample {

struct AnnotateOptions {
  enum class Format { kText, kJson, kCsv };

  Format format = Format::kText;
  std::optional<AssemblyRequest> assembly{};
  std::optional<std::string> output_folder{};
  std::vector<std::string> included_files{};
  std::vector<std::string> excluded_files{};
  std::set<std::string> only_files{};  // not patterns
  double threshold = 0;
  std::vector<std::string> introduction{};  // the opening comment, up to the profile's header
  ListingStyle style{};
  bool own_code = false;
  Presentation presentation{};

  // Whoever names a script wants to read that file, whose lines mostly call other code.
  bool lists_scripts_of(const Profile& profile) const;
  void list_scripts(const Profile& profile, const ReportRequest& request);
  bool selects_file(std::string_view path) const;
  std::string opening_comment(const Profile& profile, const Costs& selected,
                              const Costs& listed) const;
  // What follows a listing that --rows has cut; empty for any other.
  std::string closing_comment(const std::string& rest) const;
  std::string data_text(const Document& document) const;
};

OptionGroup listing_options();
AnnotateOptions read_annotate_options(const Arguments& arguments);

}  // namespace opsample
