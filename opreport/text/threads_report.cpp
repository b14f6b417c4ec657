#include "opreport/text/threads_report.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"
#include "libsample/terminal/text_table.h"
#include "opreport/export/data_fields.h"
#include "opreport/text/program_path.h"

namespace opsample {
namespace {

constexpr std::size_t kMostWaitsInText = 3;
constexpr std::size_t kMostWaitsInData = 20;
constexpr double kLeastShareOfAWait = 1;  // percent of its thread's time

struct Wait {
  ThreadState cause;
  ProgramPath path;
  Cost cost;
};

struct ThreadTimes {
  const Task* task = nullptr;  // with its latest name
  Nanoseconds running{};
  Cost runnable{};
  Cost blocked{};
  std::vector<Wait> waits{};  // the longest first

  std::uint64_t all() const {
    return static_cast<std::uint64_t>(running.count()) + runnable.weight + blocked.weight;
  }
  // Threads that sleep all the time are no answer to anything, so they come last.
  std::uint64_t interest() const {
    std::uint64_t time = all() - blocked.weight;
    for (const Wait& wait : waits) time += is_at_work(wait.cause) ? wait.cost.weight : 0;
    return time;
  }
};

std::vector<ThreadTimes> sum_threads(const Profile& profile, std::size_t event) {
  std::map<std::pair<Pid, Tid>, ThreadTimes> threads;
  std::map<std::tuple<ThreadTimes*, ThreadState, ProgramPath>, Cost> waits;
  for (const Entry& entry : profile.entries) {
    ThreadTimes& thread = threads[{entry.task->pid, entry.task->tid}];
    if (entry.column != event) continue;
    (entry.state == ThreadState::kRunnable ? thread.runnable : thread.blocked) += entry.cost;
    if (entry.state != ThreadState::kRunnable)
      waits[{&thread, entry.state, path_of(entry)}] += entry.cost;
  }
  for (const Task& task : profile.tasks) {
    const auto thread = threads.find({task.pid, task.tid});
    if (thread == threads.end()) continue;
    if (thread->second.task == nullptr || task.row > thread->second.task->row)
      thread->second.task = &task;
    thread->second.running += task.running;
  }
  for (const auto& [key, cost] : waits)
    std::get<0>(key)->waits.push_back({std::get<1>(key), std::get<2>(key), cost});
  std::vector<ThreadTimes> sorted;
  for (auto& [ids, thread] : threads) {
    std::ranges::stable_sort(thread.waits, std::greater{},
                             [](const Wait& wait) { return wait.cost.weight; });
    if (thread.all() > 0) sorted.push_back(std::move(thread));
  }
  std::ranges::stable_sort(sorted, std::greater{}, &ThreadTimes::interest);
  return sorted;
}

std::string count_of(const Wait& wait) {
  return wait.cost.samples == 0 ? "ongoing" : counted(wait.cost.samples, "wait");
}

std::string threads_text(const std::vector<ThreadTimes>& threads, const Layout& layout) {
  constexpr std::string_view kRow = "{:>9} {:>9} {:>9}  {}\n";
  std::string text = layout.header ? fmt::format(kRow, "running", "runnable", "blocked",
                                                 "thread, and its longest waits")
                                   : "";
  for (const ThreadTimes& thread : threads) {
    const Task& task = *thread.task;
    text += fmt::format(
        kRow, duration_label(static_cast<std::uint64_t>(thread.running.count())),
        duration_label(thread.runnable.weight), duration_label(thread.blocked.weight),
        fmt::format("{} ({}/{})", printable(task.thread_name), raw(task.pid), raw(task.tid)));
    for (const Wait& wait :
         std::span(thread.waits).first(std::min(thread.waits.size(), kMostWaitsInText))) {
      if (percent_of(wait.cost.weight, thread.all()) < kLeastShareOfAWait) break;
      text += fmt::format(kRow, "", "", duration_label(wait.cost.weight),
                          fmt::format("  {:9} {:>11}  {}", state_name(wait.cause), count_of(wait),
                                      path_label(wait.path, layout.full_paths)));
    }
  }
  return text;
}

// The waits that hold up work come first, and threads that have none come last.
std::string threads_on_a_terminal(std::vector<ThreadTimes> threads, const Layout& layout) {
  using Kind = TableColumn::Kind;
  using Need = TableColumn::Need;
  const std::size_t width = layout.presentation.width;
  TextTable table({{"running"},
                   {"runnable"},
                   {"blocked"},
                   {"", Kind::kBar, Need::kSome},
                   {"thread, and its longest waits", Kind::kText, Need::kAlways, width / 2}},
                  layout.presentation);
  const auto most = static_cast<double>(threads.empty() ? 0 : threads.front().interest());
  const auto bar = [&](std::uint64_t time, Ink ink) {
    return Cell{bar_of(most > 0 ? static_cast<double>(time) / most : 0, width / 16), ink};
  };
  for (ThreadTimes& thread : threads) {
    const Task& task = *thread.task;
    table.add_row({{duration_label(static_cast<std::uint64_t>(thread.running.count()))},
                   {duration_label(thread.runnable.weight)},
                   {duration_label(thread.blocked.weight)},
                   bar(thread.interest(), Ink::kWarm),
                   {.text = printable(task.thread_name),
                    .ink = Ink::kBold,
                    .tail = fmt::format(" ({}/{})", raw(task.pid), raw(task.tid))}});
    std::erase_if(thread.waits, [&](const Wait& wait) {
      return percent_of(wait.cost.weight,
                        is_at_work(wait.cause) ? thread.interest() : thread.all()) <
             kLeastShareOfAWait;
    });
    std::ranges::stable_partition(thread.waits, is_at_work, &Wait::cause);
    thread.waits.resize(std::min(thread.waits.size(), kMostWaitsInText));
    for (const Wait& wait : thread.waits) {
      const Ink ink = is_at_work(wait.cause) ? Ink::kPlain : Ink::kFaint;
      table.add_row({{},
                     {},
                     {duration_label(wait.cost.weight), ink},
                     is_at_work(wait.cause) ? bar(wait.cost.weight, Ink::kHot) : Cell{},
                     {fmt::format("  {}, {}: {}", state_name(wait.cause), count_of(wait),
                                  path_label(wait.path, layout.full_paths)),
                      ink}});
    }
  }
  return table.text(layout.header);
}

std::vector<Fields> wait_fields(const std::vector<Wait>& waits) {
  std::vector<Fields> list;
  for (const Wait& wait : std::span(waits).first(std::min(waits.size(), kMostWaitsInData))) {
    Fields& fields = list.emplace_back();
    fields.add_text("cause", state_name(wait.cause));
    fields.add_cost(wait.cost);
    fields.add("frames", path_fields(wait.path));
  }
  return list;
}

}  // namespace

Rendered threads_report(const Profile& profile, const Layout& layout, double threshold) {
  const auto event = wait_event(profile);
  if (!event) throw Error("{}; --group-by=thread gives each thread's samples", kNoWaits);
  std::vector<ThreadTimes> threads = sum_threads(profile, *event);
  std::uint64_t interest = 0;
  for (const ThreadTimes& thread : threads) interest += thread.interest();
  std::erase_if(threads, [&](const ThreadTimes& thread) {
    return percent_of(thread.interest(), interest) < threshold;
  });
  const Rest rest = cut_to_rows(threads, layout, [&](const ThreadTimes& thread) {
    Costs costs(profile.columns.size());
    (costs[*event] += thread.runnable) += thread.blocked;
    return costs;
  });

  Document document{profile, Costs(profile.columns.size())};
  for (const ThreadTimes& thread : threads) {
    Cost waited = thread.runnable;
    waited += thread.blocked;
    document.shown[*event] += waited;
    const Task& task = *thread.task;
    Fields& fields = document.add_row(*event);
    add_group_fields(fields, {task.pid, task.process_name, task.tid, task.thread_name},
                     {.thread = true});
    fields.add_cost(waited);
    fields.add("running_ns", thread.running.count());
    fields.add("runnable_ns", thread.runnable.weight);
    fields.add("blocked_ns", thread.blocked.weight);
    fields.add("waits", wait_fields(thread.waits));
  }
  if (layout.format != Format::kText) return {data_text(document, layout.format), document.shown};
  Costs shown = profile.total();
  shown[*event] = document.shown[*event];
  std::string text = layout.presentation.is_terminal ? threads_on_a_terminal(threads, layout)
                                                     : threads_text(threads, layout);
  if (rest.rows == 0) return {text, shown};
  shown[*event] += rest.costs[*event];
  const std::string line =
      fmt::format("and {}, which waited for {}", counted(rest.rows, "more thread"),
                  duration_label(rest.costs[*event].weight));
  return {text + layout.presentation.line(line, Ink::kFaint), shown};
}

}  // namespace opsample
