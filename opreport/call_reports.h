#pragma once

// The reports that follow call stacks.

#include <string>

#include "libsample/profile/call_tree.h"
#include "opreport/text/flat_report.h"

namespace opsample {

inline constexpr double kDefaultTreeThreshold = 0.5;  // percent

struct Rendered {
  std::string body;
  Costs shown;  // what the body accounts for
  std::vector<std::string> hints{};
};

// What a tree has at its top: the groups that were asked for, else the applications if there are
// several.
Grouping top_groups(const Profile& profile, const Layout& layout);
// A node's name where there is no column for its image.
std::string node_label(const RowKey& key, const Grouping& groups);

Rendered table_report(const Profile& profile, const Layout& layout, double threshold,
                      SourceFiles& sources);
Rendered tree_report(const Profile& profile, const Layout& layout, double threshold);
Rendered call_graph_report(const Profile& profile, const Layout& layout, double threshold,
                           SourceFiles& sources);

// A line for each node of which `figures` has something to say.
std::string folded_text(const CallTree& tree, const Grouping& groups,
                        const std::function<std::string(CallTree::Node)>& figures);

// These two take the first event.
std::string folded_stacks(const Profile& profile, const Layout& layout);
std::string flame_graph(const Profile& profile, const Layout& layout, double threshold);

std::string pprof_profile(const Profile& profile);
std::string callgrind_profile(const Profile& profile);

}  // namespace opsample
