#pragma once

#include <map>

#include "opfleet/fetch/fetch_options.h"
#include "opfleet/server/runs.h"

namespace opsample {

struct FleetService {
  std::string name;
  std::string application;
  FleetId image{};
  bool is_idle = false;
};

// The hosts whose samples become one run of the fetched session.
struct HostGroup {
  std::vector<const FleetRun*> runs{};
  std::uint64_t divisor = 1;  // of the weights, which gives the mean host's
};

// Turns a request into conditions on ids and times. Patterns are matched here, by the code that
// matches them in a session, so no user's text reaches a query.
class FetchPlan {
 public:
  FetchPlan(Fleet& fleet, const FetchRequest& request);
  FetchPlan(const FetchPlan&) = delete;

  // Parts of queries, which need `sets`.
  std::string of_hosts() const;
  std::string of_tasks() const;
  std::string of_time(TimeSpan time) const;
  std::string stack_key() const;
  std::string time_key(std::string_view column) const;  // a time within the slice that it falls in
  std::string who_key() const { return by_task ? "task" : "service"; }
  // Whether the sums over hosts and tasks can answer.
  bool may_use_sums() const;

  const Selection& selection;
  KeptParts kept;
  WallTime horizon;
  std::vector<FleetRun> runs;  // of the selected hosts
  std::set<std::string> hosts;
  TimeSpan recording;
  TimeSpan span;                 // that is selected
  std::vector<SliceRow> slices;  // of the span; none if it misses the recording
  std::vector<std::pair<FleetId, EventRow>> events;
  std::map<FleetId, FleetService> services;
  bool by_task = false;  // else by service
  std::string group_key = "toUInt64(0)";
  std::map<FleetId, HostGroup> groups;  // by that key
  bool leaves_some_out = false;
  bool needs_places = true;
  bool names_disks_by_host = false;  // two hosts' "sda" are two disks
  Connection::IdSets sets;
  std::vector<std::string> notices;

 private:
  void choose_hosts(const std::vector<FleetRun>& all);
  void choose_events();
  void choose_services();
  bool narrow_to_programs(std::set<FleetId>& chosen) const;
  void choose_tasks();
  void choose_time();
  std::vector<SliceRow> slices_of_the_host() const;
  void cut_into_slices();
  void note_absent_hosts(const std::vector<FleetRun>& all);
  void choose_groups();
  void choose_mean_groups();

  Fleet& fleet_;
  bool keeps_all_stacks_ = false;
  Nanoseconds slice_width_{};  // 0 unless the slices are made up
};

}  // namespace opsample
