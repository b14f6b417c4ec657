#pragma once

#include "libsample/compare/match_lines.h"
#include "libsample/compare/noise.h"
#include "libsample/profile/call_tree.h"
#include "libsample/profile/table.h"

namespace opsample {

// Waits are measured, and judged as if a timer with this period had sampled them.
inline constexpr std::uint64_t kWaitResolution = 1'000'000;

// An event that both sides have.
struct ComparedEvent {
  std::size_t in_old;  // its index among each side's events
  std::size_t in_new;
  std::size_t first_column;
  NoiseModel noise;

  // These take costs of the joined profile. The second leaves out the chances.
  Change compare(CostsView costs) const;
  Change sum_up(CostsView costs) const;
  // The new side's; for what is gone, the old side's.
  Destinations::Parts parts_of(const Destinations& destinations) const;
};

// Two profiles as one, with a column for each run of each compared event. So
// whatever makes rows or trees of a profile makes them of a comparison.
class Comparison {
 public:
  // Throws if the sides have no event in common, or no samples.
  Comparison(Profile old_side, Profile new_side, SourceFiles& sources);

  const Profile& old_side() const { return old_; }
  const Profile& new_side() const { return new_; }
  const Profile& joined() const { return joined_; }
  const std::vector<ComparedEvent>& events() const { return events_; }
  const EventRow& row_of(const ComparedEvent& event) const {
    return new_.columns[event.in_new].row;
  }
  const LineMatcher& lines() const { return lines_; }

 private:
  void add_event(std::size_t in_old, std::size_t in_new);
  // Returns the total of each of the new columns.
  Costs add_columns(const Profile& side, std::size_t event);

  Profile old_;
  Profile new_;
  LineMatcher lines_;
  Profile joined_;
  std::vector<ComparedEvent> events_;
};

// A row of a table, or a node of a tree.
struct ChangedRow {
  RowKey key;
  Change self;
  Change inclusive{};  // zero unless the grouping has children
  std::size_t depth = 0;
  Destinations::Parts destinations{};

  const Change& ranking() const { return inclusive.is_zero() ? self : inclusive; }
};

// The largest change first, with those that exceed noise marked. `joined` is the comparison's, or
// has been made from it.
std::vector<ChangedRow> compare_rows(const Profile& joined, const ComparedEvent& event,
                                     const Grouping& grouping);

// The same for the nodes of such a profile's tree.
class ComparedTree {
 public:
  ComparedTree(const CallTree& tree, const ComparedEvent& event);

  ChangedRow row(CallTree::Node node) const;

 private:
  const CallTree& tree_;
  const ComparedEvent& event_;
  Significance significance_;
};

}  // namespace opsample
