#pragma once

// What the tables of system calls and of disk requests share.

#include "libsample/profile/operations.h"
#include "libsample/render/document.h"
#include "opreport/call_reports.h"
#include "opreport/text/table_text.h"

namespace opsample {

struct OperationRows {
  std::vector<OperationGroup> groups;
  Costs shown;
  Rest rest{};  // what --rows has cut off
};

OperationRows operation_rows(const Profile& profile, const Layout& layout, double threshold);

// Its figures. `count_key` is what its operations are called.
void add_summary_fields(Fields& fields, const OperationSummary& summary,
                        std::string_view count_key);
void add_operation_rows(Document& document, const OperationRows& rows, const Grouping& grouping,
                        std::string_view count_key);

std::string time_cell(Nanoseconds time);
// "ENOENT 12, unfinished 1"
std::string outcomes_label(const OperationSummary& summary);

// One for each group, with the share of the time, the figures and the names.
std::string operations_text(const Profile& profile, const OperationRows& rows, const Layout& layout,
                            const std::string& count_title);

Rendered syscalls_report(const Profile& profile, const Layout& layout, double threshold);
Rendered io_report(const Profile& profile, const Layout& layout, double threshold);

}  // namespace opsample
