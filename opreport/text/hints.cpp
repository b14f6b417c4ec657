#include "opreport/text/hints.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/profile/own_code.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

void add_line_hints(const FlatReport& report, std::vector<std::string>& hints) {
  const RowKey& first = report.rows.front().key;
  if (!first.line.is_known()) return;
  const Grouping& grouping = report.layout.grouping;
  if (grouping.lines == Grouping::Lines::kOwn && !grouping.children &&
      is_system_header(first.line.file)) {
    hints.emplace_back(
        "the first line is in a system header; in a session recorded with -g, --own-code shows "
        "which of yours calls it");
  }
  if (const SourceFile& file = report.sources.open(first.line.file, *first.image); !file.text) {
    hints.push_back(
        fmt::format("no source text for {} ({}); give the sources' folder with --search-dirs",
                    first.line.file, file.problem));
  }
}

bool has_unreadable_names(const FlatReport& report) {
  constexpr std::size_t kRowsInView = 10;
  constexpr std::size_t kLongestReadable = 200;
  const auto top = std::span(report.rows).first(std::min(report.rows.size(), kRowsInView));
  return std::ranges::any_of(top, [](const Row& row) {
    const Function* function = row.key.function;
    return function != nullptr && function->name.size() > kLongestReadable &&
           function->name.find('(') != std::string::npos;
  });
}

bool begins_with_installed_code(const FlatReport& report) {
  const Function* first = report.rows.front().key.function;
  const CodeImage* application = report.rows.front().key.application;
  return first != nullptr && application != nullptr && application->row.kind == ImageKind::kElf &&
         !is_installed_path(application->row.path) && !is_stand_in(*first) &&
         (first->image->row.kind != ImageKind::kElf || is_installed_path(first->image->row.path) ||
          is_standard_library(*first));
}

// The bare name of the first row's function, if that is about the heap and named like xmalloc.
std::optional<std::string> wrapper_of_allocator(const FlatReport& report) {
  if (!report.profile.columns.front().row.is_of_heap()) return std::nullopt;
  const RowKey& first = report.rows.front().key;
  const Function* function = first.function;
  for (const Entry& entry : report.profile.entries) {
    if (function != nullptr || !first.line.is_known()) break;
    for (const Frame& frame : entry.site->frames) {
      if (frame.position == first.line) function = frame.function;
    }
  }
  if (function == nullptr) return std::nullopt;
  const std::string name = short_label(*function);
  if (!name.ends_with("alloc")) return std::nullopt;
  return name.substr(name.find_last_of(": ") + 1);
}

bool is_mostly_waiting(const FlatReport& report) {
  const Column& first = report.profile.columns.front();
  const auto waits = wait_event(report.profile);
  return waits && !first.shows_time && first.row.measures_time() &&
         report.total[*waits].weight > report.total.front().weight;
}

}  // namespace

std::vector<std::string> hints_for(const FlatReport& report) {
  const Layout& layout = report.layout;
  std::vector<std::string> hints;
  if (report.rows.empty()) return {"no row reaches the threshold; lower --threshold"};
  if (layout.format != Format::kText || !layout.header || layout.is_for_converters()) return hints;
  if (layout.view == View::kLines && layout.sort_keys.empty() && !layout.reverse)
    add_line_hints(report, hints);
  if (!layout.presentation.is_terminal && has_unreadable_names(report))
    hints.emplace_back("-D short leaves the types out of names");
  if (layout.presentation.is_terminal && !layout.own_code && !layout.grouping.children &&
      layout.sort_keys.empty() && begins_with_installed_code(report))
    hints.emplace_back(
        "--own-code --lines charges the time in libraries and the kernel to your own lines, if the "
        "session has stacks");
  if (const auto name = layout.grouping.children ? std::nullopt : wrapper_of_allocator(report))
    hints.push_back(fmt::format("if {} only allocates for its callers, --hide={} charges them",
                                *name, shell_word(*name)));
  if (is_mostly_waiting(report))
    hints.emplace_back(
        "threads waited longer than they ran; --off-cpu sorts by the waits, and --wall by both");
  return hints;
}

}  // namespace opsample
