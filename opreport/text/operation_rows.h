#pragma once

// What the tables of system calls and of disk requests share.

#include "libsample/profile/operations.h"
#include "libsample/render/document.h"
#include "libsample/terminal/text_table.h"
#include "opreport/call_reports.h"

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

// A table in either layout. The plain one has no blank within a figure, and no empty one, since
// scripts split its rows at blanks.
std::string table_text(const std::vector<TableColumn>& columns,
                       const std::vector<std::vector<std::string>>& rows, const Layout& layout);
// One for each group, with the share of the time, the figures and the names.
std::string operations_text(const Profile& profile, const OperationRows& rows, const Layout& layout,
                            const std::string& count_title);

Rendered syscalls_report(const Profile& profile, const Layout& layout, double threshold);
Rendered io_report(const Profile& profile, const Layout& layout, double threshold);

}  // namespace opsample
