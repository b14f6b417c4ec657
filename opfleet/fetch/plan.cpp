#include "opfleet/fetch/plan.h"

#include <algorithm>

#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/runtimes.h"
#include "opfleet/server/row_binary.h"

namespace opsample {
namespace {

// Above this many hosts, a comparison has groups of them, and a timeline has no threads.
constexpr int kGroupBits = 4;
constexpr std::size_t kMostHostsApart = 1 << kGroupBits;

std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t kMostNamed = 5;
  const std::size_t all = names.size();
  names.resize(std::min(all, kMostNamed));
  return join(names, ", ") +
         (all > kMostNamed ? fmt::format(" and {} more", all - kMostNamed) : "");
}

bool has_images_of(Fleet& fleet, ImageKind kind) {
  return std::ranges::any_of(fleet.shards(), [&](Connection& shard) {
    return shard.number(fmt::format("SELECT count() FROM opsample.images WHERE kind = '{}'",
                                    to_text(kind))) > 0;
  });
}

bool selects_as_task(const Selection& selection, const FleetService& service, Task task) {
  const CodeImage application{
      {.path = service.application.empty() ? "[" + service.name + "]" : service.application}};
  task.application = &application;
  task.process_name = service.name;
  return selection.selects(task);
}

}  // namespace

FetchPlan::FetchPlan(Fleet& fleet, const FetchRequest& request)
    : selection(request.selection), kept(request.kept), horizon(fleet.horizon()), fleet_(fleet) {
  const std::vector<FleetRun> all = read_fleet_runs(fleet, horizon);
  choose_hosts(all);
  choose_events();
  choose_services();
  choose_time();
  if (!slices.empty()) note_absent_hosts(all);
  choose_groups();
}

void FetchPlan::choose_hosts(const std::vector<FleetRun>& all) {
  if (all.empty()) throw Error("the fleet has no samples; send some with `opfleet push`");
  std::ranges::copy_if(all, std::back_inserter(runs),
                       [&](const FleetRun& run) { return selection.selects(run.origin); });
  if (runs.empty()) {
    std::vector<std::string> words = selection.hosts;
    std::ranges::copy(selection.labels, std::back_inserter(words));
    throw Error(
        "no host matches {}; `opfleet status` lists the hosts with their latest labels, and "
        "`opreport --fleet=URL --group-by=label` all labels",
        join(words, " "));
  }
  for (const FleetRun& run : runs) {
    hosts.insert(run.origin.host);
    sets["senders"].insert(run.sender);
    sets["label_sets"].insert(run.labels_id);
  }
  for (const std::string& word : selection.hosts) {
    Selection one;
    one.hosts = {word};
    if (std::ranges::none_of(runs, [&](const FleetRun& run) { return one.selects(run.origin); }))
      notices.push_back(
          fmt::format("warning: {} is missing: it has pushed nothing that matches", word));
  }
  by_task = kept.processes || kept.threads;
  if (kept.threads && kept.times && !kept.processes && hosts.size() > kMostHostsApart) {
    by_task = false;
    notices.push_back(fmt::format(
        "with more than {} hosts, the threads of each program are one; --host selects fewer",
        kMostHostsApart));
  }
}

void FetchPlan::choose_events() {
  std::map<FleetId, EventRow> known;
  for (const std::string& answer : fleet_.select_from_all(
           "SELECT DISTINCT id, name, unit, kind, period, frequency, kernel, user FROM "
           "opsample.events")) {
    for (ByteReader bytes(answer); !bytes.empty();) {
      FleetId id{};
      take_row(bytes, id);
      EventRow& row = known[id];
      take_row(bytes, row.name, AsWord{row.unit}, AsWord{row.kind}, row.period, row.frequency,
               row.kernel, row.user);
    }
  }
  for (const FleetRun& run : runs) {
    for (const FleetId id : run.events) {
      if (auto unlisted = known.extract(id)) events.emplace_back(id, std::move(unlisted.mapped()));
    }
  }
  // A report may know an event by another name, and says what is wrong if it doesn't.
  const bool names_one = std::ranges::any_of(
      events, [&](const auto& event) { return selection.selects(event.second); });
  sets.try_emplace("placed_by_stack");
  for (const auto& [id, row] : events) {
    if (!names_one || selection.selects(row)) sets["chosen_events"].insert(id);
    if (row.kind != EventKind::kSamples) sets["placed_by_stack"].insert(id);
  }
  leaves_some_out |= sets["chosen_events"].size() < events.size();
  names_disks_by_host =
      kept.operations && !kept.means && hosts.size() > 1 &&
      std::ranges::any_of(events, [&](const auto& event) {
        return event.second.kind == EventKind::kDiskRequests && selection.selects(event.second);
      });
  kept.hosts |= names_disks_by_host;
}

// False if a word may mean a library or a script, which only the report can tell.
bool FetchPlan::narrow_to_programs(std::set<FleetId>& chosen) const {
  std::set<FleetId> named;
  for (const std::string& word : selection.images) {
    bool is_a_program = false;
    for (const auto& [id, service] : services) {
      if (base_name(word) != base_name(service.application)) continue;
      is_a_program = word.find(".so") == std::string::npos;
      if (chosen.contains(id)) named.insert(id);
    }
    if (!is_a_program) return false;
  }
  if (!selection.images.empty()) chosen = std::move(named);
  return true;
}

void FetchPlan::choose_services() {
  for (const std::string& answer : fleet_.select_from_all(
           "SELECT DISTINCT id, name, application, image, idle FROM opsample.services")) {
    for_each_answer<FleetId, std::string, std::string, FleetId, bool>(
        answer, [&](FleetId id, const auto&... fields) { services[id] = {fields...}; });
  }
  const bool goes_by_tasks = selection.needs_threads() || !selection.pids.empty() ||
                             std::ranges::any_of(selection.processes, [](const std::string& word) {
                               return parse_unsigned(word).has_value();
                             });
  const bool has_scripts = has_images_of(fleet_, ImageKind::kCode);
  std::set<FleetId> chosen;
  sets.try_emplace("runtimes");
  for (const auto& [id, service] : services) {
    if (service.is_idle && !selection.idle) {
      sets["idle_services"].insert(id);
    } else if (goes_by_tasks || selects_as_task(selection, service, {})) {
      chosen.insert(id);
    }
    // A flat report of an interpreter says whether there are scripts to show.
    if (has_scripts && runtime_by_name(service.application)) sets["runtimes"].insert(id);
  }
  const bool names_only_programs = narrow_to_programs(chosen);
  keeps_all_stacks_ = kept.stacks || (has_scripts && (kept.scripts || !names_only_programs));
  sets["chosen_services"] = std::move(chosen);
  // A report drops excluded code by its place, and names a wait's cause by its stack.
  needs_places = !kept.totals || keeps_all_stacks_ || has_images_of(fleet_, ImageKind::kExcluded) ||
                 std::ranges::any_of(sets["placed_by_stack"], [&](FleetId event) {
                   return sets["chosen_events"].contains(event);
                 });
  leaves_some_out |= goes_by_tasks || !selection.processes.empty() || !selection.images.empty();
  if (goes_by_tasks) choose_tasks();
}

void FetchPlan::choose_tasks() {
  std::set<FleetId> tasks;
  std::set<FleetId> their_services;
  for (const std::string& answer : fleet_.select_from_all(
           "SELECT id, service, pid, tid, name, cgroup FROM opsample.tasks WHERE service IN "
           "chosen_services",
           sets)) {
    for_each_answer<FleetId, FleetId, std::int64_t, std::int64_t, std::string, std::string>(
        answer, [&](FleetId id, FleetId service, std::int64_t pid, std::int64_t tid,
                    const std::string& name, const std::string& cgroup) {
          if (!selects_as_task(selection, services[service],
                               {.pid = static_cast<Pid>(pid),
                                .tid = static_cast<Tid>(tid),
                                .thread_name = name,
                                .cgroup = cgroup}))
            return;
          tasks.insert(id);
          their_services.insert(service);
        });
  }
  sets["chosen_tasks"] = std::move(tasks);
  sets["chosen_services"] = std::move(their_services);
}

void FetchPlan::choose_time() {
  recording = {runs.front().row.started, runs.front().row.ended};
  for (const FleetRun& run : runs) recording.end = std::max(recording.end, run.row.ended);
  span = recording;
  leaves_some_out |= !selection.time.is_whole();
  const bool are_side_by_side =
      std::ranges::adjacent_find(runs, [](const FleetRun& one, const FleetRun& next) {
        return one.origin.host != next.origin.host || one.row.ended > next.row.started;
      }) != runs.end();
  if (!are_side_by_side && (kept.times || !selection.time.is_whole()))
    slices = slices_of_the_host();
  const bool has_real_slices = !slices.empty();
  if (!selection.time.is_whole()) {
    ChosenSlices chosen = choose_slices(std::move(slices), selection.time, recording);
    slices = std::move(chosen.slices);
    span = chosen.span;
  }
  if (span.length() <= Nanoseconds{}) {
    slices.clear();
  } else if (!kept.times || slices.empty()) {
    slices = {{.started = span.start, .ended = span.end}};
    if (kept.times && !has_real_slices) cut_into_slices();
  }
}

// The host's own slices, for runs that are all of one host. Rows that were pushed and later taken
// back, after ageing had merged their slices, sum to zero, and HAVING leaves those slices out.
std::vector<SliceRow> FetchPlan::slices_of_the_host() const {
  std::map<WallTime, SliceRow> found;
  for (const char* rows : {"counts WHERE", "details WHERE kind != 'loss' AND"}) {
    const std::string query = fmt::format(
        "SELECT time, width FROM opsample.{} {} AND {} GROUP BY time, width HAVING sum(samples) != "
        "0 OR sum(weight) != 0",
        rows, of_time(recording), of_hosts());
    for (const std::string& answer : fleet_.select_from_all(query, sets)) {
      for_each_answer<WallTime, std::int64_t>(answer, [&](WallTime middle, std::int64_t width) {
        const WallTime start = middle - Nanoseconds(width / 2);
        found[middle] = {.started = start, .ended = start + Nanoseconds(width)};
      });
    }
  }
  std::vector<SliceRow> all;
  all.reserve(found.size());
  for (const auto& [middle, slice] : found) all.push_back(slice);
  return all;
}

// The slices of different hosts don't line up, so the timeline gets an even grid of its own. That
// is about as wide as the hosts' slices or wider, since a finer one would show gaps and peaks that
// never happened.
void FetchPlan::cut_into_slices() {
  constexpr int kMostSlices = 120;
  Nanoseconds width = span.length() / kMostSlices;
  for (const std::string& answer : fleet_.select_from_all(
           fmt::format("SELECT toInt64(quantile(0.99)(width)) FROM opsample.counts WHERE {} AND {} "
                       "AND {} HAVING count() > 0",
                       of_tasks(), of_time(span), of_hosts()),
           sets)) {
    for_each_answer<std::int64_t>(
        answer, [&](std::int64_t usual) { width = std::max(width, Nanoseconds(usual)); });
  }
  using Tenths = std::chrono::duration<std::int64_t, std::deci>;
  slice_width_ = std::max(std::chrono::round<Tenths>(width), Tenths(1));
  slices.clear();
  for (WallTime start = span.start; slices.empty() || start + slice_width_ <= span.end;
       start += slice_width_)
    slices.push_back({.started = start, .ended = start + slice_width_});
  slices.back().ended = span.end;
}

void FetchPlan::note_absent_hosts(const std::vector<FleetRun>& all) {
  constexpr auto kLate = std::chrono::minutes(3);  // three pushes
  // A host that has gone on with other labels is not absent.
  std::map<std::string, WallTime> newest;
  std::set<std::string> present;
  for (const FleetRun& run : all) {
    if (run.row.started >= span.end) continue;
    newest[run.origin.host] = std::max(newest[run.origin.host], run.row.ended);
    if (run.row.ended > span.start) present.insert(run.origin.host);
  }
  std::vector<std::string> missing;
  std::vector<std::string> late;
  for (const std::string& host : hosts) {
    if (!newest.contains(host)) continue;
    const std::string name = fmt::format("{} (up to {})", host, format_local_time(newest[host]));
    if (!present.contains(host)) {
      missing.push_back(name);
    } else if (newest[host] + kLate < span.end) {
      late.push_back(name);
    }
  }
  if (!missing.empty())
    notices.push_back("warning: missing, with no samples of this time: " + some_of(missing));
  if (!late.empty())
    notices.push_back("warning: late or stopped, with part of this time: " + some_of(late));
  if (!selection.time.until && runs.back().row.target == kWholeSystem &&
      recording.end + kLate < wall_now()) {
    notices.push_back(fmt::format("warning: every host is late: the newest samples are from {}",
                                  format_local_time(recording.end)));
  }
}

void FetchPlan::choose_groups() {
  if (kept.means && !kept.hosts && !kept.labels && !slices.empty()) choose_mean_groups();
  if (!groups.empty()) return;
  const bool by_sender = kept.hosts || (kept.means && kept.labels);
  if (by_sender || kept.labels) group_key = by_sender ? "sender" : "labels_id";
  for (const FleetRun& run : runs)
    groups[by_sender ? run.sender : kept.labels ? run.labels_id : FleetId{}].runs.push_back(&run);
}

// Deals the hosts that ran the selected code into at most kMostHostsApart groups. A query is given
// only sets of ids, so a sender's group number is encoded as one set for each of its bits, and
// `group_key` puts the number together again.
void FetchPlan::choose_mean_groups() {
  std::set<FleetId> senders;
  for (const char* table : {"counts", "details"}) {
    for (const std::string& answer : fleet_.select_from_all(
             fmt::format("SELECT DISTINCT sender FROM opsample.{} WHERE {} AND {} AND {}", table,
                         of_tasks(), of_time(span), of_hosts()),
             sets))
      for_each_answer<FleetId>(answer, [&](FleetId sender) { senders.insert(sender); });
  }
  if (senders.empty()) return;
  std::map<std::string, std::size_t> numbers;
  for (const FleetRun& run : runs) {
    if (!senders.contains(run.sender)) continue;
    const auto [host, is_new] = numbers.try_emplace(run.origin.host, numbers.size());
    const std::size_t number = host->second % kMostHostsApart;
    HostGroup& group = groups[FleetId{number}];
    if (is_new && !group.runs.empty()) ++group.divisor;
    group.runs.push_back(&run);
    for (int bit = 0; bit < kGroupBits; ++bit) {
      std::set<FleetId>& having = sets[fmt::format("with_bit_{}", bit)];
      if ((number >> bit & 1) != 0) having.insert(run.sender);
    }
  }
  for (int bit = 0; bit < kGroupBits; ++bit)
    group_key += fmt::format(" + {} * (sender IN with_bit_{})", 1 << bit, bit);
  sets["senders"] = std::move(senders);
}

std::string FetchPlan::of_hosts() const {
  return may_use_sums() ? "labels_id IN label_sets" : "sender IN senders";
}

std::string FetchPlan::of_tasks() const {
  return sets.contains("chosen_tasks") ? "service IN chosen_services AND task IN chosen_tasks"
                                       : "service IN chosen_services";
}

// A push may fail after inserting some rows, so rows count only if their attempt is in `batches`.
std::string FetchPlan::of_time(TimeSpan time) const {
  return fmt::format(
      "minute BETWEEN {0} AND {1} AND time >= {2} AND time < {3} AND attempt IN (SELECT attempt "
      "FROM opsample.batches WHERE ended >= {2} AND started <= {3})",
      minute_of(time.start), minute_of(time.end), stamp_of(time.start), stamp_of(time.end));
}

std::string FetchPlan::stack_key() const {
  return keeps_all_stacks_
             ? "stack"
             : "if(event IN placed_by_stack OR service IN runtimes, stack, toUInt64(0))";
}

std::string FetchPlan::time_key(std::string_view column) const {
  const std::string start = fmt::format("toInt64({})", stamp_of(span.start));
  std::string within = kept.times ? std::string(column) : start;
  if (slice_width_ > Nanoseconds{})
    within = fmt::format("{0} - ({0} - {1}) % toInt64({2})", column, start, slice_width_.count());
  return fmt::format("toInt64(if({} < {}, toInt64(0), {}))", column, start, within);
}

bool FetchPlan::may_use_sums() const {
  return !by_task && !kept.times && !kept.hosts && !kept.means && selection.hosts.empty() &&
         !sets.contains("chosen_tasks");
}

}  // namespace opsample
