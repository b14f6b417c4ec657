#include "opreport/html/page_marks.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/profile/waits.h"

namespace opsample {
namespace {

// One of the page's metrics, with a column for each run.
struct Measure {
  std::string name;
  Profile profile;
  ComparedEvent event;
};

// Times and threads would repeat each stack many times over.
void add_entries(Profile& part, const Profile& joined, const ComparedEvent& event) {
  absl::flat_hash_map<std::tuple<std::size_t, const Task*, const Site*, const Caller*, ThreadState>,
                      PageIndex>
      indices;
  for (Entry entry : joined.entries) {
    entry.column -= event.first_column;
    if (entry.column >= part.columns.size()) continue;
    const Cost cost = std::exchange(entry.cost, {});
    part.entries[intern_row(indices,
                            {entry.column, entry.task, entry.site, entry.callers, entry.state},
                            part.entries, entry)]
        .cost += cost;
  }
}

std::vector<Measure> measures_of(const Comparison& comparison) {
  const Profile& joined = comparison.joined();
  std::vector<Measure> measures;
  const auto start = [&](std::string name, const ComparedEvent& event) -> Measure& {
    Measure& measure = measures.emplace_back(Measure{std::move(name), {}, event});
    measure.event.first_column = 0;
    measure.profile.columns.assign(event.noise.old_runs() + event.noise.new_runs(),
                                   joined.columns[event.first_column]);
    add_entries(measure.profile, joined, event);
    return measure;
  };
  const ComparedEvent* clock = nullptr;
  const ComparedEvent* waits = nullptr;
  for (const ComparedEvent& event : comparison.events()) {
    const EventRow& row = comparison.row_of(event);
    start(printable(row.name), event);
    if (row.kind == EventKind::kWaits) waits = &event;
    if (row.kind == EventKind::kSamples && row.measures_time() && clock == nullptr) clock = &event;
  }
  if (clock == nullptr || waits == nullptr || clock->noise.old_runs() != waits->noise.old_runs() ||
      clock->noise.new_runs() != waits->noise.new_runs())
    return measures;
  Measure& wall = start("wall", *clock);
  add_entries(wall.profile, joined, *waits);
  const std::uint64_t resolution =
      std::max({kWaitResolution, comparison.row_of(*clock).period,
                comparison.old_side().columns[clock->in_old].row.period});
  wall.event.noise =
      NoiseModel(wall.profile.total(), clock->noise.old_runs(), static_cast<double>(resolution));
  return measures;
}

// viewer/marks.js asks for the same words.
class MarkWriter {
 public:
  MarkWriter(const Measure& measure, PageCalls& calls, std::vector<Fields>& marks)
      : measure_(measure), event_(measure.event), calls_(calls), marks_(marks) {}

  void write() {
    if (event_.noise.total().is_significant) add("total", "");
    for (const bool is_thread : {false, true}) {
      const Grouping grouping{.process = true, .thread = is_thread, .by_name = true};
      for (const ChangedRow& row : compare_rows(measure_.profile, event_, grouping)) {
        if (row.self.is_significant)
          add(is_thread ? "thread" : "process",
              printable(row.key.process) + "/" + printable(row.key.thread));
      }
    }
    for (const bool is_own : {false, true}) {
      Profile stacks = with_own_stacks(measure_.profile);
      if (is_own) charge_own_code(stacks, calls_.own());
      write_code(stacks, is_own);
    }
  }

 private:
  void add(std::string_view table, std::string_view key) {
    marks_.emplace_back().add("key", fmt::format("{} {} {}", measure_.name, table, key));
  }

  PageIndex index_of(const Function& function) {
    return function.image->row.path == kNoOwnCode ? kNoOwnCodeIndex
                                                  : calls_.function_index(&function);
  }

  void write_code(Profile& stacks, bool is_own) {
    // As in a report without stacks, a wait's own cost is at the program's call.
    Profile flat;
    flat.columns = stacks.columns;
    flat.entries = stacks.entries;
    if (!is_own) move_waits_to(WaitPlace::kFirstInOwnCode, flat);
    const std::string own = is_own ? "own-" : "";
    write_lines(flat, {.image = true, .lines = Grouping::Lines::kOwn, .lineless_by_function = true},
                own + "line");
    write_lines(stacks, {.image = true, .lines = Grouping::Lines::kInnermost, .children = true},
                own + "line-total");
    for (const bool inlines : {true, false}) {
      const std::string way = own + (inlines ? "inlines-" : "");
      Grouping functions{.image = true, .function = true, .inlined = inlines};
      write_functions(flat, functions, way + "self");
      functions.children = true;
      write_functions(stacks, functions, way + "inclusive");
      if (!inlines) {
        for (Site& site : stacks.images.front().sites) {
          if (site.frames.size() > 1) site.frames = {site.frames.back()};
        }
      }
      write_paths(stacks, way + "path");
    }
  }

  void write_lines(const Profile& profile, const Grouping& grouping, const std::string& table) {
    for (const ChangedRow& row : compare_rows(profile, event_, grouping)) {
      if (row.ranking().is_significant && row.key.line.is_known())
        add(table, std::to_string(calls_.line_index(row.key.line, row.key.image)));
    }
  }

  void write_functions(const Profile& profile, const Grouping& grouping, const std::string& table) {
    for (const ChangedRow& row : compare_rows(profile, event_, grouping)) {
      if (row.ranking().is_significant) add(table, std::to_string(index_of(*row.key.function)));
    }
  }

  void write_paths(const Profile& profile, const std::string& table) {
    constexpr double kLeastPartOfAll = 1e-4;  // as in the SVG
    const CallTree tree(profile, {.application = calls_.has_applications()});
    const ComparedTree nodes(tree, event_);
    const auto is_large = [&](CallTree::Node node) {
      const Change change = event_.sum_up(tree.inclusive(node));
      const Change& total = event_.noise.total();
      return change.old_mean + change.new_mean >=
             kLeastPartOfAll * (total.old_mean + total.new_mean);
    };
    std::vector<std::string> path;
    walk_tree([&](CallTree::Node node) { return tree.children(node, is_large); },
              [&](ListedNode listed) {
                const ChangedRow row = nodes.row(listed.node);
                path.resize(listed.depth);
                path.push_back(std::to_string(
                    row.key.function != nullptr ? index_of(*row.key.function)
                                                : calls_.application_index(*row.key.application)));
                if (row.inclusive.is_significant) add(table, join(path, "."));
                if (row.self.is_significant) add(table + "-self", join(path, "."));
              });
  }

  const Measure& measure_;
  const ComparedEvent& event_;
  PageCalls& calls_;
  std::vector<Fields>& marks_;
};

}  // namespace

void describe_marks(Fields& about, const PageSubject& subject, PageCalls& calls) {
  std::vector<Fields> marks;
  if (subject.comparison != nullptr) {
    for (const Measure& measure : measures_of(*subject.comparison))
      MarkWriter(measure, calls, marks).write();
  }
  about.add("marks", std::move(marks));
}

}  // namespace opsample
