#pragma once

#include "libsample/compare/comparison.h"
#include "libsample/query/open_profile.h"

namespace opsample {

OptionGroup comparison_options();

struct ComparisonRequest {
  ReportRequest old_side;
  ReportRequest new_side;
  bool is_braced = false;              // asked for as OProfile has it: { OLD } { NEW }
  std::optional<double> fail_above{};  // percent
};

// Nothing if the command line asks for no comparison.
std::optional<ComparisonRequest> read_comparison(const Arguments& arguments);

}  // namespace opsample
