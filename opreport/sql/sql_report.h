#pragma once

#include <string>

#include "libsample/query/report_options.h"
#include "opreport/options.h"

namespace opsample {

// The result of --sql, as text, CSV or JSON.
std::string sql_report(const std::string& sql, const ReportRequest& request, const Layout& layout,
                       Presenter& presenter);

// --format=sqlite. The file appears only once it is whole.
void export_named_tables(const ReportRequest& request, const std::string& path);

}  // namespace opsample
