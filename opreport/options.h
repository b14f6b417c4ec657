#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/profile/call_tree.h"
#include "libsample/query/open_profile.h"
#include "libsample/terminal/presenter.h"

namespace opsample {

enum class Format { kText, kJson, kCsv, kFolded, kFlameGraph, kPprof, kCallgrind, kHtml, kSqlite };

enum class View {
  kImages,   // applications, with their libraries beneath them
  kColumns,  // one flat table: functions, or whatever --group-by names
  kLines,
  kTimeline,
  kThreads,
  kLeaks,
  kSyscalls,
  kDisks,
  kCallGraph,
  kTree,  // which the exports are too
};

// What opreport is asked to print.
struct Layout {
  Format format = Format::kText;
  std::optional<std::string> output_file{};
  View view = View::kImages;
  Grouping grouping{};
  std::vector<SortKey> sort_keys{};
  bool reverse = false;
  bool has_threshold = false;
  Direction direction = Direction::kCallees;
  bool without_inlined = false;
  bool own_code = false;
  bool is_of_operations = false;  // a table of system calls or of disk requests, or a comparison
  bool opens = false;             // the file, in a browser
  Presentation presentation{};
  bool work_first = false;  // the profile is one that with_work_first() has made

  bool with_source = true;
  std::string command_line{};
  bool header = true;
  bool full_paths = false;
  bool addresses = false;
  bool source_lines = false;
  bool accumulated = false;
  bool global_percent = false;
  bool may_be_separated = false;  // into a column for each CPU or task

  bool is_export() const {
    return format != Format::kText && format != Format::kJson && format != Format::kCsv;
  }
  // `-gdf` and `-cgf` are what op2calltree and gprof2dot read, and those split lines at blanks.
  bool is_for_converters() const {
    return source_lines && full_paths && (grouping.address || view == View::kCallGraph);
  }
  bool shows_lines() const {
    return source_lines || format == Format::kHtml || view == View::kLines || view == View::kLeaks;
  }
  Detail detail() const;
  Names names() const;
  // Where DWARF is read only for inlined functions, its absence is not worth a word.
  Names shown_names() const {
    return shows_lines() ? Names::kLines : std::min(names(), Names::kFunctions);
  }
};

std::vector<OptionGroup> layout_options();
Layout read_layout(const Arguments& arguments);

}  // namespace opsample
