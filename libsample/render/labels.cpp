#include "libsample/render/labels.h"

#include <algorithm>
#include <cmath>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/generic_events.h"
#include "libsample/profile/heap.h"
#include "libsample/profile/waits.h"
#include "libsample/render/derived.h"
#include "libsample/symbols/demangle.h"

namespace opsample {
namespace {

// A column's title, and what it holds.
std::pair<std::string_view, std::string_view> heap_words(EventKind kind) {
  switch (kind) {
    case EventKind::kAllocatedBytes: return {"allocated", "Bytes asked for"};
    case EventKind::kAllocations: return {"calls", "Calls to the allocator"};
    case EventKind::kLiveBytes: return {"live", "Bytes not yet freed at the end"};
    case EventKind::kPeakBytes: return {"peak", "Bytes live when each process's heap was largest"};
    default: return {"blocks", "Blocks not yet freed at the end"};
  }
}

std::string heap_total(const EventRow& event, Cost cost) {
  if (event.period == 1) return weight_label(event, cost.weight) + ", from every allocation";
  return fmt::format("{}{}{}, estimated from {}", weight_label(event, cost.weight),
                     cost.samples > 0 ? " " : "", error_label(event, cost),
                     counted(cost.samples, "sample"));
}

// For layouts whose rows have no room for their errors.
std::string heap_errors_line(const EventRow& event) {
  std::vector<std::string> examples;
  for (const std::uint64_t samples : {16, 256, 2048}) {
    const Cost cost{samples, samples * event.period};
    examples.push_back(weight_label(event, cost.weight) + " " + error_label(event, cost));
  }
  return "Heap figures are estimates; 19 in 20 are within: " + join(examples, ", ");
}

std::string event_line(const EventRow& event, bool is_alone) {
  if (event.is_of_heap())
    return fmt::format("Counted {} events ({})", event.name, heap_words(event.kind).second);
  if (event.kind == EventKind::kWaits)
    return "Counted off-cpu events (Time that threads waited, measured at each context switch)";
  if (event.kind == EventKind::kSyscalls)
    return "Counted syscalls events (Time in system calls, measured for each)";
  if (event.kind == EventKind::kDiskRequests)
    return "Counted disk-requests events (Time from the submission of each to its completion)";
  if (event.kind == EventKind::kWallClock)
    return "Counted wall-clock events (Time on a CPU and off it, added up over the threads)";
  if (is_alone && event.measures_time()) return "Profiling through timer interrupt";
  const std::uint64_t mask = parse_unsigned(unit_mask_of(event.name)).value_or(0);
  return fmt::format("Counted {} events ({}) with a unit mask of {:#04x} ({}) {} {}", event.name,
                     event_description(event.name), mask, mask == 0 ? "No unit mask" : "As given",
                     event.period != 0 ? "count" : "frequency",
                     event.period != 0 ? event.period : event.frequency);
}

std::string part_line(Part part) {
  if (part.kind == Part::Kind::kCpu) return fmt::format("Samples on CPU {}", part.id);
  return fmt::format("Processes with a thread {}ID of {}",
                     part.kind == Part::Kind::kProcess ? "group " : "", part.id);
}

}  // namespace

std::string image_label(const CodeImage& image, bool full_path) {
  const bool is_whole = full_path || image.row.path.starts_with("node:");
  const std::string label = printable(is_whole ? image.row.path : base_name(image.row.path));
  return image.build_mark.empty() ? label : label + "@" + printable(image.build_mark);
}

std::string function_label(const Function& function) {
  if (!function.name.empty()) return printable(function.name);
  if (function.is_inlined) return "[unnamed]";
  if (!function.address) return image_label(*function.image, true);
  if (function.image->row.kind == ImageKind::kAnonymous) return "[ambiguous]";
  return fmt::format("[unnamed {:#x}]", raw(*function.address));
}

std::string frame_label(const Function& function) {
  if (!function.name.empty() || function.is_inlined) return function_label(function);
  std::string image = image_label(*function.image, false);
  if (function.address) return fmt::format("[{}+{:#x}]", image, raw(*function.address));
  return image.starts_with('[') ? image : "[" + image + "]";
}

std::string short_label(const Function& function) {
  std::string label = frame_label(function);
  if (function.language) return label;
  if (function.mangled.starts_with("_Z")) return without_signature(label);
  return function.is_inlined ? without_template_arguments(label) : label;
}

std::string_view kind_of(const Function* function) {
  if (function == nullptr) return "group";
  if (is_stand_in(*function)) return "cut";
  if (function->is_inlined) return "inlined";
  const ImageKind kind = function->image->row.kind;
  if (is_kernel_code(kind)) return "kernel";
  if (kind == ImageKind::kCode && function->language) return to_text(*function->language);
  return kind == ImageKind::kAnonymous ? "jit" : "user";
}

std::string stacks_label(const Profile& profile, std::size_t event) {
  auto endings = profile.stack_endings(event);
  std::uint64_t all = 0;
  for (const auto& [ending, samples] : endings) all += samples;
  if (all == 0) return "no stacks";
  return fmt::format("{:.1f}% of the stacks are whole",
                     percent_of(endings[StackEnding::kWhole], all));
}

std::string other_runs_label(const Profile& profile) {
  if (profile.runs.size() < 2 || profile.is_of_fleet) return "";
  return ", and " + counted(profile.runs.size() - 1, "more run");
}

std::string group_label(const RowKey& key, const Grouping& groups) {
  std::vector<std::string> parts;
  if (groups.label) parts.push_back(key.label.empty() ? "(no label)" : printable(key.label));
  if (groups.host) parts.push_back(printable(key.host));
  if (groups.cause) parts.emplace_back(state_name(key.state));
  if (groups.cpu) parts.push_back(fmt::format("cpu {}", raw(key.cpu)));
  if (groups.cgroup) parts.push_back(printable(key.cgroup));
  if (groups.application) parts.push_back(image_label(*key.application, false));
  if (groups.thread || groups.process)
    parts.push_back(printable(groups.thread ? key.thread : key.process));
  if (groups.thread && !groups.by_name) {
    parts.push_back(fmt::format("({}/{})", raw(key.pid), raw(key.tid)));
  } else if (groups.process && !groups.by_name) {
    parts.push_back(fmt::format("({})", raw(key.pid)));
  }
  if (groups.command) parts.push_back(command_label(key.command));
  for (const std::string_view part : key.operation.all()) {
    if (!part.empty()) parts.push_back(printable(part));
  }
  return join(parts, " ");
}

std::string command_label(std::string_view command) {
  return command.empty() ? "(command not read)" : printable(command);
}

std::string time_label(const Profile& profile) {
  return fmt::format("{} to {} of {}, from {}", format_offset(profile.time.start),
                     format_offset(profile.time.end), format_offset(profile.recorded),
                     format_local_time(profile.origin + profile.time.start));
}

std::string lambda_place(const Function& function) {
  const bool is_lambda = function.name.starts_with("operator()") && function.declared.is_known();
  return is_lambda ? " at " + line_label(function.declared, false) : "";
}

std::string line_label(SourceLine line, bool full_path) {
  if (!line.is_known()) return "(no location information)";
  return fmt::format("{}:{}", printable(full_path ? line.file : base_name(line.file)), line.line);
}

std::string weight_label(const EventRow& event, std::uint64_t weight) {
  return event.unit == Unit::kEvents ? std::to_string(weight)
                                     : format_amount(static_cast<double>(weight), event.unit);
}

std::string error_label(const EventRow& event, Cost cost) {
  const double error = heap_error(event, cost);
  if (error == 0 || cost.weight == 0) return {};
  return fmt::format("±{:.0f}%", std::ceil(100 * error / static_cast<double>(cost.weight)));
}

std::string count_label(const Column& event, Cost cost) {
  if (event.row.is_of_heap()) {
    std::string label = weight_label(event.row, cost.weight);
    std::erase(label, ' ');  // scripts split rows at blanks
    return label;
  }
  if (!event.shows_time || cost.weight == 0)
    return std::to_string(event.shows_time ? 0 : cost.samples);
  const double milliseconds = static_cast<double>(cost.weight) / 1e6;
  return fmt::format("{:.{}f}", milliseconds, milliseconds < 10 ? 2 : 0);
}

std::string_view sample_noun(const Column& event) {
  if (event.counts_operations) return event.row.kind == EventKind::kSyscalls ? "call" : "request";
  return event.row.kind == EventKind::kWaits ? "wait" : "sample";
}

std::string count_title(const Column& event) {
  if (event.row.is_of_heap()) return std::string(heap_words(event.row.kind).first);
  if (!event.shows_time) return "samples";
  if (event.row.is_of_operations()) return "call ms";
  return event.row.kind == EventKind::kWaits       ? "wait ms"
         : event.row.kind == EventKind::kWallClock ? "wall ms"
                                                   : "CPU ms";
}

std::string duration_label(std::uint64_t weight) {
  return format_amount(static_cast<double>(weight), Unit::kNanoseconds);
}

std::string percent_label(std::uint64_t part, std::uint64_t whole) {
  const double percent = percent_of(part, whole);
  if (percent == 0) return "      0";
  if (percent <= 0.001) return fmt::format("{:7.1e}", percent);
  return percent >= 99.99995 ? fmt::format("{:7.3f}", percent) : fmt::format("{:7.4f}", percent);
}

std::string destinations_label(const Destinations::Parts& parts) {
  constexpr std::size_t kMostNamed = 3;
  std::uint64_t all = 0;
  for (const auto& [name, cost] : parts) all += cost.weight;
  std::vector<std::string> named;
  for (const auto& [name, cost] : parts) {
    const double share = percent_of(cost.weight, all);
    if (named.size() < kMostNamed && (share >= 1 || named.empty()))
      named.push_back(fmt::format("{:.0f}% {}", share, printable(name)));
  }
  return join(named, ", ");
}

std::string destinations_note(const Destinations::Parts& parts) {
  return parts.empty() ? "" : "  [" + destinations_label(parts) + "]";
}

std::string rest_label(const Profile& profile, const Rest& rest, std::size_t first_column) {
  if (rest.rows == 0) return {};
  if (std::ranges::all_of(rest.costs, &Cost::is_zero))
    return "and " + counted(rest.rows, "more row");
  const Costs total = profile.total();
  std::vector<std::string> sums;
  for (std::size_t i = first_column; i < rest.costs.size(); ++i) {
    const Column& event = profile.columns[i];
    sums.push_back(fmt::format(
        "{}{}, {:.1f}%",
        event.shows_weight() ? weight_label(event.row, rest.costs[i].weight)
                             : counted(rest.costs[i].samples, "sample"),
        total.size() > first_column + 1 && !event.part ? " of " + printable(event.row.name) : "",
        percent_of(rest.costs[i].weight, total[i].weight)));
    if (event.row.kind == EventKind::kWallClock) break;  // the others are its parts
  }
  return fmt::format("and {}: {}{}", counted(rest.rows, "more row"), rest.is_self ? "self " : "",
                     join(sums, "; "));
}

std::string totals_label(const Column& event, Cost selected, Cost shown) {
  std::string line = counted(selected.samples, sample_noun(event));
  if (event.row.kind == EventKind::kWallClock) return duration_label(selected.weight);
  if (event.row.measures_time())
    line += fmt::format(" ({})", format_duration(Nanoseconds(selected.weight)));
  if (event.row.is_of_heap()) line = heap_total(event.row, selected);
  if (event.row.kernel != event.row.user)
    line += event.row.user ? " in user space" : " in the kernel";
  if (event.running_share() < 1)
    line += fmt::format(", scaled up from {:.0f}% of the time", 100 * event.running_share());
  std::vector<std::string> left_out;
  if (shown.samples < selected.samples)
    left_out.push_back(fmt::format("{} of the total", selected.samples - shown.samples));
  if (event.idle > 0) {
    left_out.push_back(
        fmt::format("{} idle ({:.1f}% of all)", event.idle, percent_of(event.idle, event.stored)));
  }
  const std::uint64_t filtered = event.stored - event.idle - selected.samples;
  if (filtered > 0) left_out.push_back(fmt::format("{} filtered", filtered));
  if (event.lost() > 0) left_out.push_back(fmt::format("{} lost", event.lost()));
  return left_out.empty() ? line : fmt::format("{}; not shown: {}", line, join(left_out, ", "));
}

std::vector<std::string> total_lines(const Profile& profile, const Costs& shown) {
  const bool is_parted = profile.columns.front().part.has_value();
  const std::size_t events = is_parted ? 1 : profile.columns.size();
  Costs selected = profile.total();
  Costs in_rows = shown;
  for (std::size_t i = events; i < shown.size(); ++i) {
    selected.front() += selected[i];
    in_rows.front() += shown[i];
  }
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < events; ++i) {
    const bool has_stacks = !is_parted && !profile.stack_endings(i).empty();
    lines.push_back(fmt::format("Total of {}: {}{}", printable(profile.columns[i].row.name),
                                totals_label(profile.columns[i], selected[i], in_rows[i]),
                                has_stacks ? "; " + stacks_label(profile, i) : ""));
  }
  if (profile.is_time_selected) lines.push_back("Time: " + time_label(profile));
  std::ranges::copy(topdown_lines(profile), std::back_inserter(lines));
  return lines;
}

std::vector<std::string> header_lines(const Profile& profile, const Costs& shown) {
  const RunRow& run = profile.runs.at(0);
  std::vector<std::string> lines{
      fmt::format("CPU: {}, speed {} MHz (estimated)", run.cpu_model, run.cpu_mhz)};
  const std::size_t events = profile.columns.front().part ? 1 : profile.columns.size();
  for (std::size_t i = 0; i < events; ++i)
    lines.push_back(event_line(profile.columns[i].row, events == 1));
  for (const Column& event : profile.columns) {
    if (event.part) lines.push_back(part_line(*event.part));
  }
  for (std::string& line : lines) line = printable(line);
  std::ranges::copy(total_lines(profile, shown), std::back_inserter(lines));
  const auto estimated = std::ranges::find_if(profile.columns, [](const Column& event) {
    return event.row.unit == Unit::kBytes && event.row.is_of_heap() && event.row.period > 1;
  });
  if (estimated != profile.columns.end()) lines.push_back(heap_errors_line(estimated->row));
  return lines;
}

}  // namespace opsample
