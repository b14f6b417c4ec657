#include "opreport/text/columns.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_replace.h>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

using Subject = NameColumn::Subject;

constexpr std::size_t kImageWidth = 25;
constexpr std::size_t kLineWidth = 28;

std::string with_name(int id, std::string_view name, const Grouping& grouping) {
  // Ids below -1 are not tasks, but other sources of disk requests, such as [writeback].
  return grouping.by_name || id < -1 ? printable(name) : fmt::format("{} {}", id, printable(name));
}

std::string without_breaks(const std::string& path) {
  return absl::StrReplaceAll(path, {{" ", "\\x20"}, {":", "\\x3a"}});
}

std::string image_cell(const CodeImage& image, const Layout& layout) {
  const std::string label = image_label(image, layout.full_paths);
  return layout.is_for_converters() ? without_breaks(label) : label;
}

void add_group_columns(const Grouping& grouping, const std::vector<Row>& rows,
                       std::vector<NameColumn>& columns) {
  const auto add_text = [&](const char* title, std::string_view RowKey::*field, const char* none) {
    std::size_t width = 8;
    for (const Row& row : rows) width = std::max(width, (row.key.*field).size() + 2);
    columns.push_back({Subject::kGroup, title, width, [field, none](const RowKey& key) {
                         return (key.*field).empty() ? none : printable(key.*field);
                       }});
  };
  if (grouping.label) add_text("label", &RowKey::label, "(none)");
  if (grouping.host) add_text("host", &RowKey::host, "(none)");
  if (grouping.cause)
    columns.push_back({Subject::kGroup, "cause", 11,
                       [](const RowKey& key) { return std::string(state_name(key.state)); }});
  if (grouping.cpu) {
    columns.push_back({Subject::kGroup, "cpu", 5, [](const RowKey& key) {
                         return key.cpu == kUnknownCpu ? "?" : std::to_string(raw(key.cpu));
                       }});
  }
  if (grouping.cgroup) add_text("cgroup", &RowKey::cgroup, "(unknown)");
  if (grouping.process || grouping.thread) {
    columns.push_back({Subject::kGroup, "process", kImageWidth, [grouping](const RowKey& key) {
                         return with_name(raw(key.pid), key.process, grouping);
                       }});
  }
  if (grouping.command) {
    constexpr std::size_t kWidest = 60;
    std::size_t width = 9;
    for (const Row& row : rows)
      width = std::max(width, std::min(command_label(row.key.command).size(), kWidest) + 2);
    columns.push_back({Subject::kGroup, "command", width,
                       [](const RowKey& key) { return command_label(key.command); }});
  }
  if (grouping.thread) {
    columns.push_back({Subject::kGroup, "thread", kImageWidth, [grouping](const RowKey& key) {
                         return with_name(raw(key.tid), key.thread, grouping);
                       }});
  }
}

void add_operation_columns(const Grouping& grouping, std::vector<NameColumn>& columns) {
  const auto add = [&](const char* title, std::size_t width, auto part) {
    columns.push_back({Subject::kGroup, title, width, [part](const RowKey& key) {
                         const std::string_view text = (key.operation.*part)();
                         return text.empty() ? "-" : printable(text);
                       }});
  };
  if (grouping.device) add("device", 10, &OperationParts::device);
  if (grouping.operation)
    add(grouping.is_of_disks ? "operation" : "syscall", 20, &OperationParts::name);
  if (grouping.target) add("target", kImageWidth, &OperationParts::target);
}

// A line's text; where that can't be had, the function that its samples are in.
class SourceColumn {
 public:
  explicit SourceColumn(const FlatReport& report) : report_(report) {}

  std::string operator()(const RowKey& key) {
    if (!key.line.is_known()) return function_label(*key.function);
    std::string text(source_text(report_, key));
    std::ranges::replace(text, '\t', ' ');
    if (!text.empty()) return printable(text);
    if (report_.layout.grouping.function) return {};  // that has a column
    if (owners_.empty()) find_owners();
    const Owner& owner = owners_.at(key);
    return fmt::format("[in {}{}]", short_label(*owner.costliest),
                       owner.count > 1 ? " and others" : "");
  }

 private:
  // A header's line may be inlined into many functions.
  struct Owner {
    const Function* costliest = nullptr;
    std::uint64_t weight = 0;
    std::size_t count = 0;
  };

  void find_owners() {
    Grouping grouping = report_.layout.grouping;
    grouping.function = true;
    grouping.inlined = false;
    for (Row& row : aggregate(report_.profile, grouping)) {
      const Function* function = std::exchange(row.key.function, nullptr);
      const std::uint64_t weight = row.ranking().front().weight;
      Owner& owner = owners_[row.key];
      if (owner.count++ == 0 || weight > owner.weight) owner = {function, weight, owner.count};
    }
  }

  const FlatReport& report_;
  absl::flat_hash_map<RowKey, Owner> owners_;
};

}  // namespace

std::string line_cell(SourceLine line, const Layout& layout) {
  if (!layout.is_for_converters()) return line_label(line, layout.full_paths);
  return line_label({without_breaks(std::string(line.file)), line.line}, true);
}

void TextLine::add(std::string_view cell, std::size_t width) {
  text_ += cell;
  text_.append(cell.size() < width ? width - cell.size() : 1, ' ');
}

void TextLine::add_right(std::string_view cell, std::size_t width) {
  text_ += fmt::format("{:>{}} ", cell, width);
}

void TextLine::add_cost(const Column& event, Cost cost, Cost whole) {
  add(count_label(event, cost), 9);
  add(percent_label(cost.weight, whole.weight), 9);
}

std::string TextLine::finish(std::string_view note) {
  text_.erase(text_.find_last_not_of(' ') + 1);
  return std::move(text_.append(note) += '\n');
}

std::vector<NameColumn> group_columns(const Grouping& grouping, const std::vector<Row>& rows) {
  std::vector<NameColumn> columns;
  add_group_columns(grouping, rows, columns);
  add_operation_columns(grouping, columns);
  return columns;
}

std::vector<NameColumn> name_columns(const FlatReport& report) {
  const Layout& layout = report.layout;
  const auto any_row = [&](auto test) {
    return std::ranges::any_of(report.rows, [&](const Row& row) { return test(row.key); });
  };
  std::vector<NameColumn> columns = group_columns(layout.grouping, report.rows);
  if (layout.view == View::kLines) {
    std::size_t width = kLineWidth;
    for (const Row& row : report.rows)
      width = std::max(width, std::min(line_cell(row.key.line, layout).size() + 1, 2 * kLineWidth));
    columns.push_back({Subject::kLine, "linenr info", width,
                       [&layout](const RowKey& key) { return line_cell(key.line, layout); }});
  } else if (layout.source_lines) {
    columns.push_back({Subject::kLine, "linenr info", kLineWidth, [&layout](const RowKey& key) {
                         return line_cell(key.function->declared, layout);
                       }});
  }
  const bool shows_functions = layout.grouping.function && layout.view != View::kLines;
  if (layout.grouping.image && any_row([&](const RowKey& key) {
        return key.image != key.application || !shows_functions;
      })) {
    columns.push_back({Subject::kImage, "image name", kImageWidth,
                       [&layout](const RowKey& key) { return image_cell(*key.image, layout); }});
  }
  if (layout.grouping.application && any_row([&](const RowKey& key) {
        return key.application != report.rows.front().key.application || !shows_functions;
      })) {
    columns.push_back(
        {Subject::kApplication, "app name", kImageWidth,
         [&layout](const RowKey& key) { return image_cell(*key.application, layout); }});
  }
  if (layout.grouping.function) {
    columns.push_back({Subject::kFunction, "symbol name", kImageWidth, [](const RowKey& key) {
                         return function_label(*key.function) +
                                (key.function->is_inlined ? " (inlined)" : "");
                       }});
  }
  if (layout.view == View::kLines) {
    columns.push_back({Subject::kSource, "source", 0, SourceColumn(report)});
  }
  return columns;
}

}  // namespace opsample
