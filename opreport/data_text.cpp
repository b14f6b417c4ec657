// The leaves of a report as JSON or CSV.

#include <fmt/core.h>

#include "libsample/report/document.h"
#include "opreport/flat_report.h"

namespace opsample {
namespace {

void add_groups(Fields& fields, const RowKey& key, const Grouping& grouping) {
  if (grouping.process || grouping.thread) {
    fields.add("pid", std::int64_t{raw(key.pid)});
    fields.add_text("process", key.process, "the process's name was not recorded");
  }
  if (grouping.thread) {
    fields.add("tid", std::int64_t{raw(key.tid)});
    fields.add_text("thread", key.thread, "the thread's name was not recorded");
  }
  if (grouping.cpu)
    fields.add("cpu",
               key.cpu == kUnknownCpu ? std::nullopt : std::optional<std::int64_t>(raw(key.cpu)));
  if (grouping.cgroup) fields.add_text("cgroup", key.cgroup, "the cgroup was not recorded");
  if (grouping.application) fields.add_text("application", key.application->row.path);
}

void add_code(Fields& fields, const RowKey& key, const FlatReport& report) {
  const Layout& layout = report.layout;
  if (key.image == nullptr) return;
  fields.add_image(*key.image);
  if (layout.grouping.function) fields.add_function(*key.function);
  if (layout.grouping.function && layout.grouping.inlined)
    fields.add("inlined", key.function->is_inlined);
  if (key.site != nullptr) {
    fields.add_address("address", key.site->address);
    fields.add("offset", fmt::format("{:#x}", raw(key.site->offset)));
  }
  if (layout.view == View::kLines) {
    fields.add_line(key.line, *key.image);
    fields.add_text("source", source_text(report, key));
    if (!layout.grouping.function)
      fields.add_text("symbol", key.function != nullptr ? key.function->name : "");
  } else if (layout.source_lines) {
    fields.add_line(
        key.site != nullptr ? key.site->frames.front().position : key.function->declared,
        *key.image);
    if (key.site != nullptr) fields.add_frames(*key.site);
  }
}

void add_leaves(Document& document, const std::vector<Row>& rows, const FlatReport& report) {
  for (const Row& row : rows) {
    add_leaves(document, row.children, report);
    for (std::size_t event = 0; row.children.empty() && event < row.costs.size(); ++event) {
      if (row.costs[event].samples == 0) continue;
      Fields& fields = document.add_row(event);
      add_groups(fields, row.key, report.layout.grouping);
      add_code(fields, row.key, report);
      fields.add_cost(row.costs[event]);
    }
  }
}

}  // namespace

std::string data_text(const FlatReport& report) {
  Document document{report.profile, report.shown};
  add_leaves(document, report.rows, report);
  return report.layout.format == Format::kJson ? to_json(document) : to_csv(document);
}

}  // namespace opsample
