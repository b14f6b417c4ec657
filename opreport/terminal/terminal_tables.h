#pragma once

// The reports as a terminal gets them.

#include "libsample/profile/call_graph.h"
#include "opreport/diff/diff_report.h"
#include "opreport/text/flat_report.h"

namespace opsample {

std::string terminal_table(const FlatReport& report);
std::string terminal_call_graph(const std::vector<CallBlock>& blocks, const FlatReport& report);
std::string terminal_tree(const Profile& profile, const CallTree& tree,
                          const std::vector<ListedNode>& nodes, const Layout& layout,
                          const Grouping& groups);
std::string terminal_diff(const DiffTable& table, const DiffReport& report);

}  // namespace opsample
