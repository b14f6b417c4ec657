#pragma once

// Opens the further profiles that a page holds, and writes it.

#include "libsample/query/open_comparison.h"
#include "libsample/terminal/presenter.h"
#include "opreport/options.h"

namespace opsample {

struct PageSettings {
  const Layout& layout;
  std::optional<std::string> own_code;  // the pattern, if the switch is to begin on
};

std::string page_report(const Profile& profile, const std::vector<std::string>& its_caveats,
                        const ReportRequest& request, const PageSettings& settings,
                        SourceFiles& sources, Presenter& presenter);
std::string page_report(const OpenedComparison& opened, const ComparisonRequest& request,
                        const PageSettings& settings, SourceFiles& sources, Presenter& presenter);

}  // namespace opsample
